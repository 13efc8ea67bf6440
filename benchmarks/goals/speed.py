"""Seconds from a tell to the next suggestion with several objectives: nextpoint through HTTP, Ax in process."""

import argparse
import time
import uuid
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from itertools import islice
from statistics import median

import nextpoint
from benchmarks.goals.ours import definition_of
from benchmarks.goals.peers import Ax
from benchmarks.goals.problems import TIMED, Problem, Values
from benchmarks.markdown import print_table
from benchmarks.race.problems import Point
from benchmarks.server import PATIENCE_SECONDS, serve, wait_for_rest

BATCH = 10
Results = list[tuple[Point, Values]]


def _optimise(experiment: nextpoint.Experiment, problem: Problem, trials: int) -> Results:
    """A real search leaves a longer front than random points would, and so a harder acquisition."""
    results: Results = []
    while len(results) < trials:
        for trial in experiment.ask(min(BATCH, trials - len(results)), wait=PATIENCE_SECONDS).trials:
            results.append((trial.parameters, problem.evaluate(trial.parameters)))
            trial.tell(results[-1][1])
    return results


def _ours(experiment: nextpoint.Experiment, problem: Problem, told: int) -> Iterator[float]:
    (trial,) = experiment.ask(wait=PATIENCE_SECONDS).trials
    while True:
        values, start = problem.evaluate(trial.parameters), time.perf_counter()
        trial.tell(values)
        (trial,) = experiment.ask(wait=PATIENCE_SECONDS).trials
        seconds, told = time.perf_counter() - start, told + 1
        if trial.source != "model" or trial.observations_seen != told:
            raise RuntimeError(f"not from a model of all {told} results: {trial.raw}")
        yield seconds


def _ax(problem: Problem, results: Results) -> Iterator[float]:
    ax = Ax(problem, 0)
    ax.add(results)
    point = ax.ask()
    while True:
        values, start = problem.evaluate(point), time.perf_counter()
        ax.tell(values)
        point = ax.ask()
        yield time.perf_counter() - start


def _row(method: str, problem: Problem, seconds: list[float], ratio: str = "") -> list[object]:
    return [method, len(problem.objectives), len(seconds), f"{median(seconds):.3f} s", f"{max(seconds):.3f} s", ratio]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=170)
    parser.add_argument("--repeats", type=int, default=11)
    parser.add_argument("--ax-repeats", type=int, default=3, help="with two objectives only; 0 leaves Ax out")
    options = parser.parse_args()
    results, seconds = {}, {}
    with serve() as server:
        wait_for_rest(server)
        client = nextpoint.Client(str(server.http.base_url))
        for count, problem in TIMED.items():
            experiment = client.create_experiment(**definition_of(problem, 0) | {"name": uuid.uuid4().hex})
            results[count] = _optimise(experiment, problem, options.trials)
            seconds[count] = list(islice(_ours(experiment, problem, options.trials), options.repeats))
    rows = [_row("nextpoint", TIMED[count], each) for count, each in seconds.items()]
    if options.ax_repeats:
        with warnings.catch_warnings(action="ignore"):
            theirs = list(islice(_ax(TIMED[2], results[2]), options.ax_repeats))
        rows.append(_row("Ax", TIMED[2], theirs, f"{median(theirs) / median(seconds[2]):.0f}x"))
    header = ["method", "objectives", "rounds", "median", "slowest", "ratio"]
    print_table(f"From a tell to the next suggestion, {options.trials} trials, 7 integers", header, rows)
    print("\n" + ", ".join(f"{package} {version(package)}" for package in Ax.packages))


if __name__ == "__main__":
    main()
