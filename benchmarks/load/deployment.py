"""Servers, their database and a Dask cluster, all on loopback and all thrown away afterwards."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.postgres import Postgres, find_binaries
from tests.preloading import real_process
from tests.servers import Server, free_port, wait_until

DatabaseKind = Literal["sqlite", "postgres"]
# The tests' servers differ from `nextpoint serve` in these. An empty value means the default.
AS_SHIPPED = {"warm_up": "", "compute_processes": ""}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Dask:
    """`dask scheduler` and `dask worker`, as a user would start them."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._port = folder, free_port()
        self.address = f"tcp://127.0.0.1:{self._port}"
        self.scheduler: subprocess.Popen[bytes] | None = None
        self.workers: list[subprocess.Popen[bytes]] = []

    def start_scheduler(self) -> None:
        self.scheduler = self._start("scheduler", "--port", str(self._port))

    def add_worker(self) -> None:
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", str(self._folder)]
        self.workers.append(self._start("worker", self.address, *options))

    def kill_worker(self, index: int) -> None:
        kill(self.workers.pop(index))

    def stop(self) -> None:
        while self.workers:
            self.kill_worker(0)
        if self.scheduler:
            kill(self.scheduler)

    def _start(self, *arguments: str) -> subprocess.Popen[bytes]:
        with (self._folder / "dask.log").open("a") as log:
            return subprocess.Popen([sys.executable, "-m", "dask", *arguments, *LOOPBACK], stdout=log, stderr=log)


@dataclass
class Deployment:
    folder: Path
    database: str
    servers: list[Server]
    postgres: Postgres | None = None
    dask: Dask | None = None

    @cached_property
    def token(self) -> str:
        command = [*self.servers[0].program, "token", "create", "load", "--database", self.database]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def failures(self) -> list[str]:
        """The tracebacks behind any 500."""
        lines = [line for server in self.servers for line in server.log.read_text().splitlines()]
        return [json.loads(line)["exception"] for line in lines if '"event": "request failed"' in line]


@contextmanager
def throwaway_postgres() -> Iterator[Postgres]:
    binaries = find_binaries()
    if binaries is None:
        raise SystemExit("PostgreSQL's server is not installed (on Debian: apt-get install postgresql)")
    postgres = Postgres(binaries)
    try:
        yield postgres
    finally:
        postgres.remove()


@contextmanager
def deploy(
    kind: DatabaseKind, *, replicas: int = 1, dask_workers: int = 0, checkout: Path | None = None, **settings: Any
) -> Iterator[Deployment]:
    """The replicas start, and migrate the empty database, at the same moment. `checkout` holds another version."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nextpoint-load-")))
        postgres = stack.enter_context(throwaway_postgres()) if kind == "postgres" else None
        database = postgres.new_database() if postgres else f"sqlite:///{folder}/nextpoint.db"
        dask = Dask(folder) if dask_workers else None
        if dask:
            stack.callback(dask.stop)
            dask.start_scheduler()
            for _ in range(dask_workers):
                dask.add_worker()
            settings["dask_scheduler"] = dask.address
        servers = [Server(database, folder, **settings) for _ in range(replicas)]
        for server in servers:
            if checkout:
                server.program = ("env", f"PYTHONPATH={checkout.resolve() / 'app'}", *server.program)
            server.launch()
            stack.push(server)
        for server in servers:
            wait_until(server.answers, 300)
            wait_until(lambda server=server: metric(server, "nextpoint_dask_workers") == dask_workers, 300)
        yield Deployment(folder, database, servers, postgres, dask)


def kill(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


def children(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    """Its compute processes."""
    found = []
    for child in real_process(process.pid).children():
        with suppress(psutil.NoSuchProcess):
            found.append(real_process(child.pid))
    return found


def metric(server: Server, name: str, **labels: str) -> float:
    """Summed over the labels that are not given."""
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def together(count: int, work: Callable[[int], None]) -> None:
    """`work(index)` in a thread each. Raises the first failure."""
    with ThreadPoolExecutor(count) as threads:
        list(threads.map(work, range(count)))
