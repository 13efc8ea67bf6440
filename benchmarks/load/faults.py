"""Workers tune one experiment while its processes are killed and its replies are lost."""

import itertools
import json
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.load import tuner
from benchmarks.load.deployment import Deployment, children, kill
from benchmarks.load.history import Stored, read_stored, violations
from benchmarks.load.proxy import Proxy
from benchmarks.load.worker import EXPERIMENTS, Journal
from nextpoint.client.transport import Transport
from tests.servers import wait_until

REPOSITORY = Path(__file__).parents[2]
PATIENCE_SECONDS = 180
# Acknowledged between one fault and the next, so that each meets a working system.
RESULTS_BETWEEN_FAULTS = 6
REPLIES_LOST_AT_ONCE = 5


@dataclass(frozen=True)
class Outcome:
    faults: Counter[str]
    acknowledged: int
    stored: Stored
    violations: list[str]


class _Run:
    def __init__(self, deployment: Deployment, proxy: Proxy, seed: int) -> None:
        self.deployment, self.proxy = deployment, proxy
        self.rng = random.Random(seed)
        self.journal = Journal(deployment.folder / "faults.jsonl")
        self.tuners: dict[str, subprocess.Popen[bytes]] = {}
        self._numbers = itertools.count()

    def kinds(self) -> dict[str, Callable[[], None]]:
        kinds = {
            "server": self.kill_server,
            "compute process": self.kill_compute_process,
            "tuning worker": self.kill_tuner,
            "lost replies": self.lose_replies,
        }
        if self.deployment.postgres:
            kinds["PostgreSQL"] = self.crash_postgres
        if self.deployment.dask:
            kinds["Dask worker"] = self.kill_dask_worker
        return kinds

    def start_tuner(self, resumed: str | None = None) -> None:
        name = resumed or f"w{next(self._numbers)}"
        arguments = [self.proxy.url, self.journal.path, name, str(self.rng.random()), *["resume"] * bool(resumed)]
        self.tuners[name] = subprocess.Popen([sys.executable, "-m", tuner.__name__, *arguments], cwd=REPOSITORY)

    def kill_tuner(self) -> None:
        """Half come back under their name and resume. The others' trials go to whoever asks."""
        name = self.rng.choice(sorted(self.tuners))
        kill(self.tuners.pop(name))
        self.journal.write("killed", name)
        self.start_tuner(self.rng.choice([name, None]))

    def kill_server(self) -> None:
        server = self.rng.choice(self.deployment.servers)
        server.kill()
        server.start()

    def kill_compute_process(self) -> None:
        dask = self.deployment.dask
        parents = dask.workers if dask else [server.process for server in self.deployment.servers]
        running = wait_until(lambda: [child for parent in parents for child in children(parent)], PATIENCE_SECONDS)
        self.rng.choice(running).kill()

    def kill_dask_worker(self) -> None:
        dask = self.deployment.dask
        assert dask
        dask.kill_worker(self.rng.randrange(len(dask.workers)))
        dask.add_worker()

    def crash_postgres(self) -> None:
        postgres = self.deployment.postgres
        assert postgres
        postgres.stop()
        postgres.start()

    def lose_replies(self) -> None:
        goal = self.proxy.dropped + REPLIES_LOST_AT_ONCE
        self.proxy.to_drop.release(REPLIES_LOST_AT_ONCE)
        wait_until(lambda: self.proxy.dropped >= goal, PATIENCE_SECONDS)

    def await_progress(self) -> None:
        """Until results come again, with one from a model that saw a result told since."""
        since = len(self.journal.read("told"))

        def has_progressed() -> bool:
            time.sleep(0.2)
            failed = {name: process.returncode for name, process in self.tuners.items() if process.poll() is not None}
            assert not failed, f"workers ended early: {failed}"
            events = self.journal.read("told", "asked")
            seen = max((event.get("observations_seen") or 0 for event in events), default=0)
            return sum(event["kind"] == "told" for event in events) >= since + RESULTS_BETWEEN_FAULTS and seen > since

        wait_until(has_progressed, PATIENCE_SECONDS)

    def finish(self) -> list[str]:
        """Sets a budget just ahead, and returns what went wrong on the way to it."""
        with closing(Transport(self.proxy.url)) as transport:
            path = f"{EXPERIMENTS}/{tuner.DEFINITION['name']}"
            made = sum(transport.json("PATCH", path, {"paused": True})["counts"].values())
            transport.json("PATCH", path, {"max_trials": made + len(self.tuners), "paused": False})
        codes = {name: process.wait(PATIENCE_SECONDS) for name, process in self.tuners.items()}
        lines = [line for server in self.deployment.servers for line in server.log.read_text().splitlines()]
        return [f"worker {name} ended with code {code}" for name, code in codes.items() if code] + [
            f"a server failed: {json.loads(line)}" for line in lines if '"event": "request failed"' in line
        ]


def run(deployment: Deployment, *, faults: int, workers: int, seed: int) -> Outcome:
    """Every kind of fault comes equally often, in an order drawn from the seed."""
    with closing(Proxy([server.port for server in deployment.servers])) as proxy:
        state = _Run(deployment, proxy, seed)
        kinds = state.kinds()
        order = list(itertools.islice(itertools.cycle(kinds), faults))
        state.rng.shuffle(order)
        try:
            for _ in range(workers):
                state.start_tuner()
            state.await_progress()
            for kind in order:
                kinds[kind]()
                state.await_progress()
            failures = state.finish()
        finally:
            for process in state.tuners.values():
                kill(process)
    stored = read_stored(deployment.database, str(tuner.DEFINITION["name"]))
    return Outcome(
        Counter(order), len(state.journal.read("told")), stored, failures + violations(state.journal, stored)
    )
