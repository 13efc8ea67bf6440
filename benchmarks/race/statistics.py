"""Regret, and the ratio of two methods' regrets with its interval."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from benchmarks.race.curves import Run, Runs
from benchmarks.race.problems import PROBLEMS

RESAMPLES = 4000


def regret(run: Run) -> np.ndarray:
    """After each evaluation: the best true value so far, less the optimum, and never under the floor."""
    problem = PROBLEMS[run.problem]
    optimum = problem.best_known if run.optimum is None else run.optimum
    return np.maximum(np.minimum.accumulate(run.values) - optimum, problem.floor)


@dataclass(frozen=True)
class Ratio:
    """A geometric mean of regret ratios. Below 1, the first method is ahead."""

    mean: float
    interval: tuple[float, float] | None
    """95%. None for a single pair of runs."""
    pairs: int

    def __str__(self) -> str:
        interval = " ({:.2f} to {:.2f})".format(*self.interval) if self.interval else ""
        return f"{self.mean:.2f}{interval} n={self.pairs}"


def compare(ours: Runs, theirs: Runs, problems: Collection[str], *, batch: int, at: int) -> Ratio | None:
    """The ratio after `at` evaluations, over the (problem, seed) pairs that both have run that far."""
    log_ratios = defaultdict(list)
    for key in sorted(ours.keys() & theirs.keys()):
        one, other = ours[key], theirs[key]
        if one.problem in problems and one.batch == batch and min(len(one.values), len(other.values)) >= at:
            log_ratios[one.problem].append(np.log(regret(one)[at - 1] / regret(other)[at - 1]))
    return geometric_mean(list(log_ratios.values())) if log_ratios else None


def geometric_mean(log_ratios: list[list[float]]) -> Ratio:
    """Takes a list of seeds' results per problem, and weighs problems equally.

    The bootstrap draws problems, then seeds within each drawn problem. Seeds of one problem move together,
    so drawing runs alone would promise too much about the next problem.
    """
    rng = np.random.default_rng(0)
    drawn = rng.integers(len(log_ratios), size=(RESAMPLES, len(log_ratios)))
    means = np.empty(drawn.shape)
    for index, seeds in enumerate(log_ratios):
        places = drawn == index
        means[places] = rng.choice(seeds, (places.sum(), len(seeds))).mean(axis=1)
    low, high = np.exp(np.quantile(means.mean(axis=1), [0.025, 0.975]))
    pairs = sum(map(len, log_ratios))
    mean = np.exp(np.mean([np.mean(seeds) for seeds in log_ratios]))
    return Ratio(float(mean), (float(low), float(high)) if pairs > 1 else None, pairs)
