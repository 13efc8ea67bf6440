"""A worker process for the fault run: `python -m benchmarks.load.tuner URL JOURNAL NAME SEED [resume]`.

It goes through the client's own transport, so its retries are the ones that users get.
"""

import random
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks.load.worker import Journal, Json, Worker
from nextpoint.client.transport import Transport
from nextpoint.errors import Conflict

DEFINITION = {
    "name": "faults",
    "parameters": [{"name": name, "type": "float", "low": -2, "high": 2} for name in "xyz"],
    "seed": 0,
}
# Short, so that an outage makes leases run out and results come late.
LEASE_SECONDS = 2
WAIT_SECONDS = 2
EVALUATION_SECONDS = 0.8
IMPORTED_SHARE = 0.1


def main(url: str, journal: str, name: str, seed: str, *flags: str) -> None:
    transport = Transport(url, retry_seconds=120, connect_seconds=120)
    worker = Worker(name, partial(transport.json, "POST"), Journal(Path(journal)), DEFINITION)
    rng = random.Random(seed)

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

    worker.run(evaluate, wait=WAIT_SECONDS, lease_seconds=LEASE_SECONDS, resume="resume" in flags)


if __name__ == "__main__":
    main(*sys.argv[1:])
