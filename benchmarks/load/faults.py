"""Workers tune while processes are killed, connections are cut and the disk is full."""

import itertools
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import psycopg

from benchmarks.load import tuner
from benchmarks.load.deployment import Deployment, children, kill
from benchmarks.load.history import read_stored, violations
from benchmarks.load.proxy import Proxy
from benchmarks.load.tuner import PATIENCE_SECONDS
from benchmarks.load.worker import Journal
from nextpoint.cli.common import ExitCode
from nextpoint.store.tables import TrialRow
from tests.preloading import real_process
from tests.servers import wait_until

REPOSITORY = Path(__file__).parents[2]
# Acknowledged between one fault and the next, so that each meets a working system.
RESULTS_BETWEEN_FAULTS = 4
# After this many faults the model must be learning again. In between, faults overlap with recovery.
FAULTS_BETWEEN_RECOVERIES = 20
REPLIES_LOST_AT_ONCE = 5
FULL_DISK_SECONDS = 0.3
# How often each comes, in turns. Recovering from the rarer ones takes seconds of imports.
SHARES = {"lost replies": 4, "cut connections": 4, "full disk": 4, "cut database connections": 3, "PostgreSQL": 2}


@dataclass(frozen=True)
class Outcome:
    faults: Counter[str]
    acknowledged: int
    trials: list[TrialRow]
    violations: list[str]


class _Run:
    def __init__(self, deployment: Deployment, proxy: Proxy, seed: int) -> None:
        self.deployment, self.proxy = deployment, proxy
        self.rng = random.Random(seed)
        self.killed: set[str] = set()
        self.tuners: dict[str, subprocess.Popen[bytes]] = {}
        self._numbers = itertools.count()

    def kinds(self) -> dict[str, Callable[[], None]]:
        kinds = {
            "server": self.kill_server,
            "compute process": self.kill_compute_process,
            "tuning worker": self.kill_tuner,
            "lost replies": self.lose_replies,
            "cut connections": self.proxy.cut,
        }
        if self.deployment.postgres:
            kinds["PostgreSQL"] = self.crash_postgres
            kinds["cut database connections"] = self.cut_database_connections
        elif sys.platform == "linux":
            kinds["full disk"] = self.fill_disk
        if self.deployment.dask:
            kinds["Dask worker"] = self.kill_dask_worker
        return kinds

    def journals(self, first: int = 0) -> dict[str, Journal]:
        """By experiment, from the one with this number on."""
        paths = (self.deployment.folder / f"faults-{number}.jsonl" for number in itertools.count(first))
        return {path.stem: Journal(path) for path in itertools.takewhile(Path.exists, paths)}

    def start_tuner(self, resumed: str | None = None) -> None:
        name = resumed or f"w{next(self._numbers)}"
        arguments = [self.proxy.url, self.deployment.folder, name, str(self.rng.random()), *["resume"] * bool(resumed)]
        self.tuners[name] = subprocess.Popen([sys.executable, "-m", tuner.__name__, *arguments], cwd=REPOSITORY)

    def kill_tuner(self) -> None:
        """Half come back under their name and resume. The others' trials go to whoever asks."""
        name = self.rng.choice(sorted(self.tuners))
        kill(self.tuners.pop(name))
        self.killed.add(name)
        self.start_tuner(self.rng.choice([name, None]))

    def kill_server(self) -> None:
        server = self.rng.choice(self.deployment.servers)
        server.kill()
        server.launch()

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

    def cut_database_connections(self) -> None:
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        with psycopg.connect(self.deployment.database) as connection:
            connection.execute(f"SELECT pg_terminate_backend(pid) {others}")

    def fill_disk(self) -> None:
        """For a moment, the server may write no byte to any file."""
        process = real_process(self.deployment.servers[0].process.pid)
        roomy = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (0, roomy[1]))
        time.sleep(FULL_DISK_SECONDS)
        for each in [process, *process.children()]:
            with suppress(psutil.NoSuchProcess):
                each.rlimit(psutil.RLIMIT_FSIZE, roomy)

    def lose_replies(self) -> None:
        goal = self.proxy.dropped + REPLIES_LOST_AT_ONCE
        self.proxy.to_drop.release(REPLIES_LOST_AT_ONCE)
        wait_until(lambda: self.proxy.dropped >= goal, PATIENCE_SECONDS)

    def await_progress(self, *, learning: bool) -> None:
        """Until results come again. With `learning`, also until a suggestion's model has seen one of them."""
        # Experiments follow one another, so new results come only in the latest few.
        first = max(len(self.journals()) - 3, 0)
        before = Counter({name: len(journal.read("told")) for name, journal in self.journals(first).items()})

        def has_progressed() -> bool:
            time.sleep(0.2)
            for server in self.deployment.servers:
                if server.process.poll() == ExitCode.UNAVAILABLE:  # It started while PostgreSQL was down.
                    server.launch()
            processes = self.tuners | {server.url: server.process for server in self.deployment.servers}
            processes |= {f"Dask worker {each.pid}": each for each in getattr(self.deployment.dask, "workers", [])}
            ended = {name: process.returncode for name, process in processes.items() if process.poll() is not None}
            assert not ended, f"these ended by themselves: {ended}"
            results, has_learnt = 0, False
            for name, journal in self.journals(first).items():
                events = journal.read("told", "asked")
                results += sum(event["kind"] == "told" for event in events) - before[name]
                has_learnt |= any(
                    event.get("source") == "model" and event["observations_seen"] > before[name] for event in events
                )
            return results >= RESULTS_BETWEEN_FAULTS and (has_learnt or not learning)

        wait_until(has_progressed, PATIENCE_SECONDS)

    def finish(self) -> list[str]:
        """Lets the workers finish the experiments that have begun, and returns what went wrong on the way."""
        (self.deployment.folder / tuner.STOP_FILE).touch()
        codes = {name: process.wait(PATIENCE_SECONDS) for name, process in self.tuners.items()}
        failed = [f"worker {name} ended with code {code}" for name, code in codes.items() if code]
        return failed + self.deployment.failures()


def run(deployment: Deployment, *, faults: int, workers: int, seed: int) -> Outcome:
    """The faults come in an order drawn from the seed."""
    with closing(Proxy([server.port for server in deployment.servers])) as proxy:
        state = _Run(deployment, proxy, seed)
        kinds = state.kinds()
        mix = [kind for turn in range(max(SHARES.values())) for kind in kinds if turn < SHARES.get(kind, 1)]
        order = list(itertools.islice(itertools.cycle(mix), faults))
        state.rng.shuffle(order)
        try:
            for _ in range(workers):
                state.start_tuner()
            state.await_progress(learning=True)
            for number, kind in enumerate(order, start=1):
                print(f"fault {number}: {kind}", file=sys.stderr)
                kinds[kind]()
                state.await_progress(learning=number % FAULTS_BETWEEN_RECOVERIES == 0 or number == faults)
            failures = state.finish()
        finally:
            for process in state.tuners.values():
                kill(process)
    trials: list[TrialRow] = []
    acknowledged = 0
    for name, journal in state.journals().items():
        stored = read_stored(deployment.database, name)
        trials += stored.trials
        acknowledged += len(journal.read("told"))
        failures += [f"{name}: {violation}" for violation in violations(journal, stored, state.killed)]
    return Outcome(Counter(order), acknowledged, trials, failures)
