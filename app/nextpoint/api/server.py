"""Starting and stopping the server process."""

import gc
import socket
import sys
import tempfile
from contextlib import suppress

import uvicorn

from nextpoint.api.app import create_app
from nextpoint.api.logs import configure_logs
from nextpoint.errors import Forbidden, Unavailable
from nextpoint.service import access
from nextpoint.service.context import Service
from nextpoint.settings import Settings
from nextpoint.store.database import Database
from nextpoint.store.migrate import migrate

GRACE_SECONDS = 10
# Longer than clients and proxies keep an idle connection, so that it is never closed under a request.
KEEP_ALIVE_SECONDS = 75
OPEN_FILES = 10_240


class Server(uvicorn.Server):
    """Once made, it has a migrated database and accepts connections at `url`. They wait for `serve_forever`."""

    def __init__(self, settings: Settings) -> None:
        configure_logs(settings)
        self.service = Service(settings, _open_database(settings))
        config = uvicorn.Config(
            create_app(self.service),
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=GRACE_SECONDS,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
        )
        super().__init__(config)
        self._listener = _listen(settings)
        self.url = _url(settings, self._listener)
        print(_welcome(self.url, self.service.database), flush=True)

    def serve_forever(self) -> None:
        _allow_many_connections()
        tempfile.gettempdir()  # It remembers its choice. On a full disk it would find no folder at all.
        # A thread between two SQL statements would wait the default 5 ms each time that a busy one holds the GIL.
        sys.setswitchinterval(0.0005)
        # With the default of 700, a crowd's requests outlive several collections, and soon call for a full one.
        gc.set_threshold(20_000)
        self.run([self._listener])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.service.changes.close()
        await super().shutdown(sockets)


def _open_database(settings: Settings) -> Database:
    database = Database(settings.database)
    migrate(database)
    with database.read() as tx:
        if settings.needs_token and not access.list_tokens(tx):
            raise Forbidden(
                f"Serving on {settings.host} needs a token, and the database has none. Make one with "
                "`nextpoint token create NAME --role admin`, or pass --open to let in anyone who can reach it."
            )
    return database


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. Try another --port."
        ) from None


def _allow_many_connections() -> None:
    """Each worker holds a connection, and the usual soft limit is 1,024 open files, or 256 on macOS."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # The hard limit is lower still, or is not the real one.
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))


def _url(settings: Settings, listener: socket.socket) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}{settings.root_path}"


def _welcome(url: str, database: Database) -> str:
    return (
        f"nextpoint is serving at {url}\n"
        f"  Database    {database.url.set(query={}).render_as_string()}\n"
        f"  Dashboard   {url}/\n"
        f"  API docs    {url}/docs\n"
        f'  Python      from nextpoint import Client; Client("{url}")\n'
        f"  Shell       nextpoint --help\n"
    )
