"""How good suggestions are while many trials run at once, beside Optuna's TPE with `constant_liar`."""

import asyncio
import heapq
import random
from functools import partial

import optuna

from benchmarks.load.deployment import Deployment
from benchmarks.load.swarm import Link, Tally, work
from benchmarks.race.problems import Instance

# However many run at once, they offer this many results a second, and a trial takes 0.5 to 1.5 times the mean.
RESULTS_A_SECOND = 50


def _duration(rng: random.Random, running: int) -> float:
    return rng.uniform(0.5, 1.5) * running / RESULTS_A_SECOND


async def served(
    deployment: Deployment, problem: Instance, *, running: int, trials: int, seed: int, wait: float
) -> float:
    """The best value that real workers find."""
    name = f"quality-{random.getrandbits(64)}"
    definition = {"name": name, "parameters": problem.parameters, "max_trials": trials, "seed": seed}
    tally, pause = Tally(), partial(_duration, random.Random(seed), running)
    links = [Link(deployment.servers[0].port, deployment.token) for _ in range(running)]
    await asyncio.gather(
        *(work(link, definition, lambda at: float(problem.true_value(at)), pause, tally, wait=wait) for link in links)
    )
    if tally.errors or len(tally.tells) != trials:
        raise RuntimeError(f"{len(tally.tells)} of {trials} trials were told; errors: {dict(tally.errors)}")
    return min(tell.trial["values"]["value"] for tell in tally.tells)


def tpe(problem: Instance, *, running: int, trials: int, seed: int) -> float:
    """On a simulated clock, so that each of its suggestions comes at once and has seen every result."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, constant_liar=True))
    space = {
        each["name"]: optuna.distributions.FloatDistribution(each["low"], each["high"]) for each in problem.parameters
    }
    rng, now = random.Random(seed), 0.0
    ends: list[tuple[float, int, float]] = []
    for number in range(trials + running):
        if number >= running:
            now, ended, value = heapq.heappop(ends)
            study.tell(ended, value)
        if number < trials:
            trial = study.ask(space)
            heapq.heappush(ends, (now + _duration(rng, running), trial.number, float(problem.true_value(trial.params))))
    return study.best_value
