"""A real `nextpoint serve` on a fresh SQLite file, and an experiment on it, for benchmarks to drive."""

import os
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.race.problems import Parameters, Point

# Long enough that a slow answer is measured, and not replaced by a stale suggestion.
PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Server:
    http: httpx.Client
    process: psutil.Popen
    startup_seconds: float
    """From starting the process to its first answer."""

    def resident_bytes(self) -> int:
        """Summed over the server and its compute processes, so a page that they share counts for each."""
        total = 0
        for process in [self.process, *self.process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total


@contextmanager
def serve(checkout: Path | None = None) -> Iterator[Server]:
    """`checkout` holds another version."""
    env = os.environ | ({"PYTHONPATH": str(checkout.resolve() / "app")} if checkout else {})
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (
        tempfile.TemporaryDirectory() as folder,
        (log_path := Path(folder, "server.log")).open("wb") as log,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=2 * PATIENCE_SECONDS, trust_env=False) as http,
    ):
        flags = ["--port", str(port), "--database", f"sqlite:///{folder}/nextpoint.db"]
        start = time.perf_counter()
        process = psutil.Popen(
            [sys.executable, "-m", "nextpoint", "serve", *flags], stdout=log, stderr=subprocess.STDOUT, env=env
        )
        try:
            while not _answers(http):
                if process.poll() is not None or time.perf_counter() - start > PATIENCE_SECONDS:
                    raise RuntimeError(f"the server did not start:\n{log_path.read_text(encoding='utf-8')}")
                time.sleep(0.02)
            yield Server(http, process, time.perf_counter() - start)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
            process.wait()


def wait_for_rest(server: Any) -> None:
    """Until its processes have all started and have nothing to do, so that a timing leaves out their imports."""
    parent = psutil.Process(server.process.pid)

    def cpu_seconds() -> float:
        return sum(sum(each.cpu_times()[:2]) for each in [parent, *parent.children(recursive=True)])

    before = -1.0
    while (now := cpu_seconds()) - before > 0.03:
        before = now
        time.sleep(0.5)


def _answers(http: httpx.Client) -> bool:
    try:
        return http.get("/healthz").is_success
    except httpx.ConnectError:
        return False


class ServedExperiment:
    """Ask and tell over HTTP. Refuses a suggestion whose model had not seen every result."""

    def __init__(self, server: Server, parameters: Parameters, seed: int, **settings: Any) -> None:
        name = self.name = uuid.uuid4().hex
        self._http, self._path = server.http, "/v1/experiments"
        self.post("", {"name": name, "parameters": parameters, "seed": seed} | settings)
        self._path += f"/{name}"
        self._told = 0
        self.modelled = False
        """Whether the space-filling start is over."""

    def get(self, route: str) -> Any:
        return self._http.get(self._path + route).raise_for_status().json()

    def post(self, route: str, body: dict[str, Any]) -> Any:
        reply = self._http.post(self._path + route, json=body)
        if not reply.is_success:
            raise RuntimeError(f"POST {reply.url.path} answered {reply.status_code}: {reply.text}")
        return reply.json()

    def ask(self, count: int) -> dict[int, Point]:
        trials = self.post("/ask", {"count": count, "wait": PATIENCE_SECONDS})["trials"]
        for trial in trials:
            if trial["source"] == "initial" and not self.modelled:
                continue
            if trial["source"] != "model" or trial["observations_seen"] != self._told:
                raise RuntimeError(f"not from a model of all {self._told} results: {trial}")
            self.modelled = True
        return {trial["id"]: trial["parameters"] for trial in trials}

    def tell(self, trial: int, value: float) -> None:
        self.post(f"/trials/{trial}/tell", {"value": value})
        self._told += 1

    def add(self, results: list[tuple[Point, float]]) -> None:
        """Imports more results than any start needs, so every later suggestion must be the model's."""
        rows = [{"parameters": point, "values": {"value": value}} for point, value in results]
        self.post("/observations", {"observations": rows})
        self._told += len(rows)
        self.modelled = True
