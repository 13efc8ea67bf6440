"""Many workers start at the same moment on an experiment that does not exist yet."""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from benchmarks.load.deployment import Deployment, together
from benchmarks.load.history import Stored, read_stored, violations
from benchmarks.load.worker import Connection, Journal, Json, Worker


@dataclass(frozen=True)
class Outcome:
    seconds: float
    stored: Stored
    violations: list[str]


def grid(side: int) -> list[Json]:
    """A finite space, where two suggestions coincide most easily."""
    return [{"name": name, "type": "int", "low": 1, "high": side} for name in "ab"]


def bowl(point: Json) -> float:
    return sum((value - 3.3) ** 2 for value in point.values())


def run(deployment: Deployment, workers: int, function: Callable[[Json], float], **definition: object) -> Outcome:
    """Evaluations are instant. Workers are spread over the replicas, and any reply but a success ends the run."""
    name = uuid.uuid4().hex
    journal = Journal(deployment.folder / f"{name}.jsonl")
    start = threading.Barrier(workers)

    def work(index: int) -> None:
        with closing(Connection(deployment.servers[index % len(deployment.servers)].port)) as connection:
            worker = Worker(f"w{index}", connection.post, journal, {"name": name, **definition})
            start.wait()
            worker.run(lambda trial: function(trial["parameters"]))

    began = time.perf_counter()
    together(workers, work)
    seconds = time.perf_counter() - began
    stored = read_stored(deployment.database, name)
    return Outcome(seconds, stored, violations(journal, stored))
