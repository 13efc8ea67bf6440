"""What a request costs as the database grows."""

import random
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

import psutil
from sqlalchemy import Table, insert, literal, select

from benchmarks.load.deployment import Deployment, children
from benchmarks.load.worker import EXPERIMENTS, Connection, Json
from benchmarks.race.problems import PROBLEMS
from benchmarks.server import wait_for_rest
from nextpoint.store.base import Base
from nextpoint.store.database import Database, Transaction
from tests.servers import wait_until

TRIALS_EACH = 100
RUNNING_EACH = 20
TELLS = 60
PAGES = 1_000


def fill(deployment: Deployment, count: int) -> None:
    """Makes one experiment through the API, and copies its rows until there are `count`."""
    problem, rng = PROBLEMS["hartmann6"].instance(0), random.Random(0)
    points = [
        {each["name"]: rng.uniform(each["low"], each["high"]) for each in problem.parameters}
        for _ in range(TRIALS_EACH - RUNNING_EACH)
    ]
    with closing(Connection(deployment.servers[0].port)) as connection:
        connection.post(EXPERIMENTS, {"name": "e0", "parameters": problem.parameters, "seed": 0})
        observations = [{"parameters": point, "value": problem.true_value(point)} for point in points]
        connection.post(f"{EXPERIMENTS}/e0/observations", {"observations": observations})
        connection.post(f"{EXPERIMENTS}/e0/ask", {"count": RUNNING_EACH, "wait": 120})
    wait_for_rest(deployment.servers[0])
    tables = Base.metadata.tables
    with closing(Database(deployment.database)) as database, database.write() as tx:
        for index in range(1, count):
            _copy(tx, tables["experiments"], "id", id=index + 1, name=f"e{index}", uid=f"uid{index}")
            for name in ("definitions", "models", "trials"):
                _copy(tx, tables[name], "experiment_id", experiment_id=index + 1)


def _copy(tx: Transaction, table: Table, key: str, **changes: Any) -> None:
    columns = [literal(changes[column.name]) if column.name in changes else column for column in table.columns]
    tx.execute(insert(table).from_select(list(table.columns), select(*columns).where(table.c[key] == 1)))


def measure(deployments: Sequence[Deployment], counts: Sequence[int]) -> list[dict[str, list[float]]]:
    """Seconds for each request, by kind. The deployments take turns, so that the machine's moods hit all alike."""
    seconds: list[dict[str, list[float]]] = [defaultdict(list) for _ in deployments]
    with ExitStack() as stack:
        links = [stack.enter_context(closing(Connection(each.servers[0].port))) for each in deployments]

        def timed(side: int, kind: str, path: str, body: Json | None = None) -> None:
            began = time.perf_counter()
            links[side].post(EXPERIMENTS + path, body) if body else links[side].request("GET", EXPERIMENTS + path)
            seconds[side][kind].append(time.perf_counter() - began)

        for step in range(PAGES):
            for side, count in enumerate(counts):
                timed(side, "page of trials", f"/e{step % count}/trials?limit=20&cursor=40")
                if step % 10 == 0:
                    timed(side, "page of experiments", f"?limit=20&cursor=e{step // 10 % (count // 2)}")
        for step in range(TELLS):
            for side, count in enumerate(counts):
                name = f"e{step * count // TELLS}"
                timed(side, "tell", f"/{name}/trials/{TRIALS_EACH - 1}/tell", {"value": 0.0})
                model = f"{EXPERIMENTS}/{name}/model"
                wait_until(lambda side=side, model=model: not links[side].request("GET", model)["stale"])
    return seconds


def resident_megabytes(deployment: Deployment) -> tuple[float, float]:
    """Of the server, and of its largest compute process."""
    server = deployment.servers[0].process
    largest = max(child.memory_info().rss for child in children(server))
    return psutil.Process(server.pid).memory_info().rss / 1e6, largest / 1e6
