"""Resamples, and the intervals read from them (Efron and Tibshirani 1993)."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from nextpoint.spec.predictions.bootstrap import BootstrapEstimate, Histogram
from nextpoint.uncertainty.bootstrap.statistics import Statistic

Draw = Callable[[int], np.ndarray]
"""Gives that many resamples: variables by resamples by rows."""

_BLOCK_VALUES = 2**20
# Leaving out one row at a time would cost the square of the rows. Past this many, groups are left out.
_JACKKNIFE_GROUPS = 500
_HISTOGRAM_BINS = 40


def from_rows(columns: np.ndarray, random: np.random.Generator) -> Draw:
    rows = columns.shape[1]
    return lambda count: np.take(columns, random.integers(rows, size=(count, rows)), axis=1)


def replicate(statistic: Statistic, draw: Draw, resamples: int, rows: int) -> np.ndarray:
    """Outputs by resamples."""
    block = max(_BLOCK_VALUES // rows, 1)
    return np.hstack([statistic(draw(min(block, resamples - done))) for done in range(0, resamples, block)])


def jackknife_accelerations(statistic: Statistic, columns: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """By output: the skewness of the jackknife, or 0 where it has none."""
    group = random.permutation(columns.shape[1]) % _JACKKNIFE_GROUPS
    values = np.hstack([statistic(columns[:, None, group != left_out]) for left_out in range(group.max() + 1)])
    influence = values.mean(axis=1, keepdims=True) - values
    influence = np.where(np.ptp(values, axis=1, keepdims=True) > 0, influence, 0)
    skew = (influence**3).sum(axis=1) / (6 * (influence**2).sum(axis=1) ** 1.5)
    return np.where(np.isfinite(skew), skew, 0)


def parametric_accelerations(replicates: np.ndarray, sufficient: np.ndarray) -> np.ndarray:
    """By output: a sixth of the skewness of the family's score, in the direction that moves the output most.

    In an exponential family that score is the output's regression on the sufficient statistics (Efron 1987; Efron
    and Narasimhan 2020). Both arguments have a column for each resample.
    """
    standard = (sufficient - sufficient.mean(axis=1, keepdims=True)) / sufficient.std(axis=1, keepdims=True)
    standard = standard[np.isfinite(standard).all(axis=1)].T
    centred = (replicates - replicates.mean(axis=1, keepdims=True)).T
    scores = standard @ np.linalg.lstsq(standard, centred)[0]
    skew = ((scores / scores.std(axis=0)) ** 3).mean(axis=0) / 6
    return np.where(np.isfinite(skew), skew, 0)


def summarise(
    estimate: float, target: float, replicates: np.ndarray, level: float, acceleration: float | None
) -> BootstrapEstimate:
    """`target` is the true value in the world resampled from. An `acceleration` makes the interval BCa."""
    tails = np.array([1 - level, 1 + level]) / 2
    if acceleration is not None:
        below = ((replicates < target).mean() + (replicates <= target).mean()) / 2
        least = 0.5 / len(replicates)
        correction = ndtri(np.clip(below, least, 1 - least))
        z = correction + np.array([1, -1]) * ndtri(tails[0])
        tails = ndtr(correction + z / np.maximum(1 - acceleration * z, 1e-9))
    lower, upper = np.quantile(replicates, tails)
    return BootstrapEstimate(
        estimate=estimate,
        bias=replicates.mean() - target,
        standard_error=replicates.std(ddof=1),
        lower=lower,
        upper=upper,
        histogram=_histogram(replicates),
    )


def _histogram(replicates: np.ndarray) -> Histogram:
    distinct = np.unique(replicates)
    edges = np.linspace(distinct[0], distinct[-1], min(_HISTOGRAM_BINS, len(distinct)) + 1)
    counts = np.bincount(np.searchsorted(edges[1:-1], replicates, "right"), minlength=len(edges) - 1)
    return Histogram(edges=edges.tolist(), counts=counts.tolist())
