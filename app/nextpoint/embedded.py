"""Experiments on a local database file, with no server to start.

The service runs in a child process, which leaves the script its own logging, signals and interpreter lock.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from inspect import signature
from pathlib import Path
from typing import Any

from nextpoint.errors import Invalid, NextpointError
from nextpoint_client import Best, Client, Experiment

# A child that has died does not come back, so there is little to wait for.
RETRY_SECONDS = 30


class _Service:
    def __init__(self, path: Path) -> None:
        self.owner = os.getpid()
        self.clients: list[Client] = []
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Ctrl-C is for the script, which then has trials to give back.
            start_new_session=True,
        )
        atexit.register(self.stop)
        assert self.process.stdout
        with self.process.stdout as output:
            started = json.loads(output.readline() or '{"error": "the service did not start; it has printed why"}')
        if "error" in started:
            self.stop()
            raise Invalid(f"{path}: {started['error']}")
        self.url = started["url"]

    @property
    def is_running(self) -> bool:
        return self.owner != os.getpid() or self.process.poll() is None

    def stop(self) -> None:
        if self.owner == os.getpid() and self.process.stdin:
            self.process.terminate()
            self.process.wait()
            self.process.stdin.close()


_services: dict[Path, _Service] = {}
_lock = threading.Lock()


class LocalClient(Client):
    """The last one to be closed stops the service. A copy, as other processes get, only connects to it."""

    def close(self) -> None:
        super().close()
        with _lock:
            for service in _services.values():
                if self in service.clients:
                    service.clients.remove(self)
                    if not service.clients:
                        service.stop()


def local(database: str | os.PathLike[str] = "nextpoint.db") -> Client:
    """A client for a SQLite file, which is made if it is not there. `nextpoint serve` can open the file later.

    The service listens on a free port of 127.0.0.1, dashboard included, until the client is closed or Python ends.
    """
    if "://" in str(database):
        raise Invalid("give the path of a SQLite file, such as tuning.db; a URL is for `nextpoint serve --database`")
    path = Path(database).expanduser().resolve()
    with _lock:
        if path not in _services or not _services[path].is_running:
            _services[path] = _Service(path)
        client = LocalClient(_services[path].url, retry_seconds=RETRY_SECONDS)
        client.transport.token = ""  # NEXTPOINT_TOKEN is for another server, and this one would refuse it.
        _services[path].clients.append(client)
    return client


def optimize(
    function: Callable[..., Any],
    parameters: Sequence[Mapping[str, Any]],
    count: int | None = None,
    *,
    name: str,
    database: str | os.PathLike[str] = "nextpoint.db",
    **options: Any,
) -> Best:
    """Creates or joins the experiment `name` in a `local` file, and runs `Experiment.optimize` on it.

    `options` are those of `optimize`, and the definition's other fields.
    """
    known = {*signature(Experiment.optimize).parameters, *signature(Experiment.trials).parameters}
    running = {option: options.pop(option) for option in known & options.keys()}
    # Left open: the trials in the reply can still be used, and a notebook's next call need not start it again.
    experiment = local(database).create_experiment(name, parameters, **options)
    return experiment.optimize(function, count, **running)


def _serve(path: str) -> None:
    from sqlalchemy import URL

    from nextpoint.garbage import long_lived
    from nextpoint.settings import Settings

    address: dict[str, Any] = {"host": "127.0.0.1", "port": 0, "root_path": "", "require_token": False}
    database = URL.create("sqlite", database=path).render_as_string()
    try:
        with long_lived(), redirect_stdout(None):
            from nextpoint.api.server import Server

            server = Server(Settings(database=database, warm_up=False, log_level="error", **address))
    except NextpointError as error:
        print(json.dumps({"error": error.detail}), flush=True)
        return

    def end_with_parent() -> None:
        os.read(0, 1)  # Input ends when the parent does, however it ends.
        server.should_exit = True

    threading.Thread(target=end_with_parent, daemon=True).start()
    print(json.dumps({"url": server.url}), flush=True)
    server.serve_forever()


if __name__ == "__main__":
    _serve(sys.argv[1])
