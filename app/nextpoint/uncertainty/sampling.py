"""What chance alone does to a measured score."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from nextpoint.spec.predictions.scores import Interval, Noise

SIMULATIONS = 1000
SIGNIFICANCE = 0.05
_TAILS = (SIGNIFICANCE / 2, 1 - SIGNIFICANCE / 2)

Weighted = Callable[[np.ndarray], Mapping[str, float]]
"""Scores by name, given how many times each row counts."""


def binomial_interval(hits: ArrayLike, trials: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's 95% interval."""
    hits = np.asarray(hits, float)
    misses = np.asarray(trials) - hits
    lower = np.where(hits > 0, betaincinv(np.maximum(hits, 1), misses + 1, _TAILS[0]), 0)
    upper = np.where(misses > 0, betaincinv(hits + 1, np.maximum(misses, 1), _TAILS[1]), 1)
    return lower, upper


def noise_from(simulated: np.ndarray, measured: float) -> Noise:
    # Rounding must not turn a tie into a rejection.
    as_large = int((simulated >= measured - 1e-12).sum())
    return Noise(
        expected=simulated.mean(),
        upper=float(np.quantile(simulated, 1 - SIGNIFICANCE)),
        p_value=(as_large + 1) / (len(simulated) + 1),
    )


def bootstrap_intervals(scores: Weighted, rows: int, resamples: int, seed: int) -> dict[str, Interval] | None:
    if not resamples:
        return None
    random = np.random.default_rng(seed)
    draws = [
        scores(np.bincount(random.integers(rows, size=rows), minlength=rows).astype(float)) for _ in range(resamples)
    ]
    ends = {name: np.quantile([draw[name] for draw in draws], _TAILS) for name in draws[0]}
    return {name: Interval(lower=lower, upper=upper) for name, (lower, upper) in ends.items()}
