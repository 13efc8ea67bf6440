"""Many workers with slow evaluations, whose asks do not wait."""

import time
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from benchmarks.load.deployment import Deployment, together
from benchmarks.load.history import read_stored, violations
from benchmarks.load.worker import Connection, Journal, Json, Worker
from benchmarks.race.problems import PROBLEMS

EVALUATION_SECONDS = 5.0


@dataclass(frozen=True)
class Outcome:
    ask_seconds: list[float]
    tell_seconds: list[float]
    fallback_share: float
    model_ages: list[float]
    """For each suggestion from a model: seconds since the first result that the model had not seen."""
    results_behind: list[int]
    violations: list[str]


def run(deployment: Deployment, *, workers: int, seconds: float, seed: int) -> Outcome:
    """The workers join evenly over the time of one evaluation. Every request from the first on is counted."""
    problem = PROBLEMS["hartmann6"].instance(seed)
    definition = {"name": f"latency-{seed}", "parameters": problem.parameters, "seed": seed}
    journal = Journal(deployment.folder / f"latency-{seed}.jsonl")
    until = time.monotonic() + seconds

    def evaluate(trial: Json) -> float:
        time.sleep(EVALUATION_SECONDS)
        return float(problem.true_value(trial["parameters"]))

    def work(index: int) -> None:
        time.sleep(EVALUATION_SECONDS * index / workers)
        with closing(Connection(deployment.servers[index % len(deployment.servers)].port)) as connection:
            Worker(f"w{index}", connection.post, journal, definition).run(evaluate, until=until, wait=0)

    together(workers, work)
    asked, told = journal.read("asked"), journal.read("told")
    told_at = np.sort([event["time"] for event in told])
    modelled = [event for event in asked if event["source"] == "model"]
    return Outcome(
        ask_seconds=[event["seconds"] for event in asked],
        tell_seconds=[event["seconds"] for event in told],
        fallback_share=sum(event["source"] == "fallback" for event in asked) / len(asked),
        model_ages=[max(event["time"] - told_at[event["observations_seen"]], 0) for event in modelled],
        results_behind=[max(int(told_at.searchsorted(e["time"])) - e["observations_seen"], 0) for e in modelled],
        violations=violations(journal, read_stored(deployment.database, f"latency-{seed}")),
    )
