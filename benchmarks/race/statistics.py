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


@dataclass(frozen=True)
class Evaluations:
    """Infinite where the curves end before they get there."""

    count: float
    interval: tuple[float, float]

    def __str__(self) -> str:
        return "{:.0f} ({:.0f} to {:.0f})".format(self.count, *self.interval).replace("inf", "more")


def _log_ratios(ours: Runs, theirs: Runs, problems: Collection[str], *, batch: int, at: int) -> list[list[np.ndarray]]:
    """For each problem and each of our seeds: the log of our regret after each evaluation, over theirs after `at`.

    A seed chooses a synthetic problem's instance, so there it is compared with the same seed. A real problem is the
    same for every seed, so there it is compared with the mean over all of theirs.
    """
    final: dict[str, dict[int, float]] = defaultdict(dict)
    for run in theirs.values():
        if run.problem in problems and run.batch == batch and len(run.values) >= at:
            final[run.problem][run.seed] = np.log(regret(run)[at - 1])
    found = defaultdict(list)
    for _, run in sorted(ours.items()):
        if (seeds := final.get(run.problem)) and run.batch == batch and len(run.values) >= at:
            if PROBLEMS[run.problem].suite == "real":
                found[run.problem].append(np.log(regret(run)) - np.mean(list(seeds.values())))
            elif run.seed in seeds:
                found[run.problem].append(np.log(regret(run)) - seeds[run.seed])
    return list(found.values())


def compare(ours: Runs, theirs: Runs, problems: Collection[str], *, batch: int, at: int) -> Ratio | None:
    """The ratio after `at` evaluations, over the problems that both have run that far."""
    found = _log_ratios(ours, theirs, problems, batch=batch, at=at)
    return geometric_mean([[curve[at - 1] for curve in seeds] for seeds in found]) if found else None


def evaluations_to_match(
    ours: Runs, theirs: Runs, problems: Collection[str], *, batch: int, at: int
) -> Evaluations | None:
    """When the geometric mean of our regret first falls to what theirs is after `at` evaluations."""
    if not (found := _log_ratios(ours, theirs, problems, batch=batch, at=at)):
        return None
    length = min(len(curve) for seeds in found for curve in seeds)
    curves = [np.array([curve[:length] for curve in seeds]) for seeds in found]
    reached = np.vstack([np.mean([each.mean(axis=0) for each in curves], axis=0), _resampled_means(curves)]) <= 1e-9
    counts = np.where(reached.any(axis=1), reached.argmax(axis=1) + 1, np.inf)
    return Evaluations(counts[0], tuple(np.quantile(counts[1:], [0.025, 0.975], method="nearest")))


def geometric_mean(log_ratios: list[list[float]]) -> Ratio:
    """Takes a list of seeds' results per problem, and weighs problems equally."""
    low, high = np.exp(np.quantile(_resampled_means([np.array(seeds) for seeds in log_ratios]), [0.025, 0.975]))
    pairs = sum(map(len, log_ratios))
    mean = np.exp(np.mean([np.mean(seeds) for seeds in log_ratios]))
    return Ratio(float(mean), (float(low), float(high)) if pairs > 1 else None, pairs)


def _resampled_means(results: list[np.ndarray]) -> np.ndarray:
    """The bootstrap draws problems, then seeds within each drawn problem.

    Seeds of one problem move together, so drawing runs alone would promise too much about the next problem.
    """
    rng = np.random.default_rng(0)
    drawn = rng.integers(len(results), size=(RESAMPLES, len(results)))
    means = np.empty(drawn.shape + results[0].shape[1:])
    for index, seeds in enumerate(results):
        places = drawn == index
        means[places] = rng.choice(seeds, (places.sum(), len(seeds))).mean(axis=1)
    return means.mean(axis=1)
