"""How much one server takes: trials a second, a thousand workers, and many experiments beside a large one."""

import asyncio
import random
import time
from collections.abc import Callable, Coroutine
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from benchmarks.load.deployment import Deployment
from benchmarks.load.swarm import Link, Tally, fallback_share, milliseconds, work
from benchmarks.load.worker import Json
from benchmarks.race.problems import PROBLEMS
from benchmarks.server import wait_for_rest

Figures = dict[str, object]
PROBLEM = PROBLEMS["hartmann6"].instance(0)
TRIAL_SECONDS = 10, 30
SMALL_RESULTS, LARGE_RESULTS = 20, 20_000
LARGE_WORKERS = 16


def definition(name: str) -> Json:
    return {"name": name, "parameters": PROBLEM.parameters, "seed": 0}


def random_results(count: int, rng: random.Random) -> list[Json]:
    points = (
        {each["name"]: rng.uniform(each["low"], each["high"]) for each in PROBLEM.parameters} for _ in range(count)
    )
    return [{"parameters": point, "value": float(PROBLEM.true_value(point))} for point in points]


def _worker(
    deployment: Deployment, name: str, pause: Callable[[], float], tally: Tally, **options: Any
) -> Coroutine[Any, Any, None]:
    link = Link(deployment.servers[0].port, deployment.token)
    return work(link, definition(name), lambda point: float(PROBLEM.true_value(point)), pause, tally, **options)


async def throughput(deployment: Deployment, *, workers: int, seconds: float) -> Figures:
    """Evaluations are instant, and only results that were acknowledged in time count."""
    figures: Figures = {}
    for label, wait in {"asks that wait": 30, "asks that do not wait": 0}.items():
        wait_for_rest(deployment.servers[0])
        tally, until, cpu = Tally(), time.monotonic() + seconds, time.process_time()
        await asyncio.gather(
            *(_worker(deployment, f"wait-{wait}", lambda: 0, tally, until=until, wait=wait) for _ in range(workers))
        )
        told = sum(tell.began + tell.seconds <= until for tell in tally.tells)
        figures |= {
            f"{label}: trials a second": f"{told / seconds:.0f}",
            f"{label}: fallbacks": fallback_share(tally.asks),
            f"{label}: errors": tally.errors.total(),
            f"{label}: the workers' share of a core": f"{(time.process_time() - cpu) / seconds:.0%}",
        }
        deployment.servers[0].http.delete(f"/v1/experiments/wait-{wait}")
    return figures


async def thousand(deployment: Deployment, *, workers: int, seconds: float) -> Figures:
    """All start together on an experiment that does not exist yet, and their asks do not wait."""
    tally, started = Tally(), time.monotonic()
    pause = partial(random.Random(0).uniform, *TRIAL_SECONDS)
    await asyncio.gather(
        *(_worker(deployment, "crowd", pause, tally, until=started + seconds, wait=0) for _ in range(workers))
    )
    told_at = np.sort([tell.began + tell.seconds for tell in tally.tells])
    later = [ask for ask in tally.asks if len(told_at) and ask.began >= told_at[0]]
    behind = [told_at.searchsorted(ask.began) - ask.trial["observations_seen"] for ask in later]
    first_asks = tally.asks[:workers]
    return {
        "results": len(tally.tells),
        "errors": tally.errors.total(),
        "seconds until every worker had a trial": f"{max(ask.began + ask.seconds for ask in first_asks) - started:.1f}",
        "tell, ms: p50 / p99": milliseconds(tally.tells, 50, 99),
        "ask from the first result on, ms: p50 / p99": milliseconds(later, 50, 99),
        "fallbacks from the first result on": fallback_share(later),
        "results that a suggestion had not seen: p50 / p99": "{:.0f} / {:.0f}".format(*np.percentile(behind, [50, 99])),
    }


async def neighbours(deployment: Deployment, *, experiments: int, seconds: float) -> Figures:
    """One worker on each small experiment, whose asks wait. They work alone first, and then beside the large one."""
    rng, server = random.Random(0), deployment.servers[0]
    pause = partial(rng.uniform, *TRIAL_SECONDS)
    names = [f"small-{index}" for index in range(experiments - 1)]

    async def make(name: str, results: int) -> None:
        with closing(Link(server.port, deployment.token)) as link:
            await link.post("", definition(name))
            await link.post(f"/{name}/observations", {"observations": random_results(results, rng)})

    async def join(name: str, tally: Tally, until: float) -> None:
        await asyncio.sleep(rng.uniform(0, TRIAL_SECONDS[0]))
        await _worker(deployment, name, pause, tally, until=until)

    for name in names:
        await make(name, SMALL_RESULTS)
    figures: Figures = {}
    for label, large_workers in {"alone": 0, "beside the large one": LARGE_WORKERS}.items():
        if large_workers:
            await make("large", LARGE_RESULTS)
        wait_for_rest(server)
        small, large, until = Tally(), Tally(), time.monotonic() + seconds
        workers = [join(name, small, until) for name in names]
        await asyncio.gather(*workers, *(join("large", large, until) for _ in range(large_workers)))
        figures |= {
            f"{label}: tell, ms: p50 / p99": milliseconds(small.tells, 50, 99),
            f"{label}: ask after a tell, ms: p50 / p99": milliseconds(small.asks[len(names) :], 50, 99),
            f"{label}: errors": (small.errors + large.errors).total(),
        }
    return figures | {"the large one's ask, ms: p50": milliseconds(large.asks, 50)}
