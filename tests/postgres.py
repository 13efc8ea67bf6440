"""A throwaway PostgreSQL server on loopback, and PgBouncer before it."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.servers import free_port, listening


def find_binaries():
    """The folder that holds initdb, or None. Debian keeps it off the PATH."""
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].parent if found else None


class Postgres:
    def __init__(self, binaries):
        self.binaries = binaries
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="nextpoint-postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--auth=trust", "--username=nextpoint", "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()

    def _run(self, program, *arguments):
        command = [self.binaries / program, "--pgdata", self.folder / "data", *arguments]
        subprocess.run(command, check=True, user=self._user, cwd=self.folder, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c max_connections=200"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)

    def stop(self):
        """Without a checkpoint, as in a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self, encoding="UTF8"):
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        server = f"postgresql://nextpoint@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
        return f"{server}/{name}"

    @contextmanager
    def pooled(self, url, pgbouncer):
        """The URL through PgBouncer in transaction mode, whose two sessions take turns."""
        port, settings = free_port(), self.folder / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=nextpoint\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        settings.chmod(0o644)
        with listening([pgbouncer, settings], port, user=self._user):
            yield url.replace(f":{self.port}/", f":{port}/")

    def remove(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)
