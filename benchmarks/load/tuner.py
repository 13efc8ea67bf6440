"""A worker process for the fault run: `python -m benchmarks.load.tuner URL FOLDER NAME SEED [resume]`.

It goes through the client's own transport, so its retries are the ones that users get. It works through one experiment
after another, so that the model stays small and the budget is reached many times.
"""

import itertools
import random
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks.load.worker import Journal, Json, Worker
from nextpoint.errors import Conflict
from nextpoint_client.transport import Transport

STOP_FILE = "stop"
DEFINITION = {
    "parameters": [{"name": name, "type": "float", "low": -2, "high": 2} for name in "xyz"],
    "max_trials": 100,
}
# Short, so that an outage makes leases run out and results come late.
LEASE_SECONDS = 2
WAIT_SECONDS = 1
EVALUATION_SECONDS = 0.8
IMPORTED_SHARE = 0.1
PATIENCE_SECONDS = 900


def main(url: str, folder: str, name: str, seed: str, *flags: str) -> None:
    post = partial(Transport(url, retry_seconds=PATIENCE_SECONDS, connect_seconds=PATIENCE_SECONDS).json, "POST")
    rng = random.Random(seed)
    for index in itertools.count():
        path = Path(folder, f"faults-{index}.jsonl")
        if Path(folder, STOP_FILE).exists() and not path.exists():
            return
        worker = Worker(name, post, Journal(path), DEFINITION | {"name": path.stem, "seed": index})
        _tune(worker, rng, resume="resume" in flags)


def _tune(worker: Worker, rng: random.Random, *, resume: bool) -> None:
    def measure(point: Json) -> float:
        return sum(value**2 for value in point.values()) + rng.gauss(0, 0.1)

    def evaluate(trial: Json) -> float:
        time.sleep(rng.uniform(0, EVALUATION_SECONDS))
        with suppress(Conflict):  # The lease has run out.
            worker.post(f"{worker.path}/trials/{trial['id']}/heartbeat", {})
        if rng.random() < IMPORTED_SHARE:
            point = {name: rng.uniform(-2, 2) for name in trial["parameters"]}
            worker.observe(point, measure(point))
        return measure(trial["parameters"])

    worker.run(evaluate, wait=WAIT_SECONDS, lease_seconds=LEASE_SECONDS, resume=resume)


if __name__ == "__main__":
    main(*sys.argv[1:])
