"""From ascending calibration scores and an alpha to a threshold: one rule for each kind of guarantee."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

import numpy as np

ABSTENTION_GRID = np.concatenate([np.geomspace(1e-8, 0.01, 24, endpoint=False), np.arange(1, 101) / 100])
"""The thresholds on 1 - p that abstention tries. The guarantee needs them to be fixed before any row is seen."""


@lru_cache(maxsize=4096)
def rank_of(rows: int, alpha: float) -> int:
    # In floats, 150 * (1 - 0.18) is a little over 123.
    return math.ceil((rows + 1) * (1 - Fraction(str(alpha))))


def split(scores: np.ndarray, alpha: float) -> float:
    """Split conformal prediction."""
    rank = rank_of(len(scores), alpha)
    return float(scores[rank - 1]) if rank <= len(scores) else math.inf


def weighted(scores: np.ndarray, totals: np.ndarray, alpha: float, own_weights: np.ndarray) -> np.ndarray:
    """A threshold for each new row, whose own weight lies at infinity (Tibshirani et al. 2019).

    `totals` are the running sums of the scores' weights. With a score for each true label, and each row's labels
    weighing 1 in all, this is also conformal risk control of the share of missed labels (Angelopoulos et al. 2022).
    """
    if not len(scores):
        return np.full(len(own_weights), np.inf)
    # The slack keeps rounding from giving equal weights another rank than `split` does.
    places = totals.searchsorted((1 - alpha) * (totals[-1] + own_weights) * (1 - 1e-12))
    return np.where(places < len(scores), scores.take(places, mode="clip"), np.inf)


def tracked(scores: Sequence[float] | np.ndarray, alpha: float, pressure: float) -> float:
    """The quantile of recent scores at a level that `pressure` moves, as in adaptive conformal inference.

    Past the largest score it goes on rising, as quantile tracking does, so it stays finite.
    """
    rows = len(scores)
    if (rows + 1) * alpha < 1 - 1e-9:
        return math.inf
    # How many scores lie at or above the threshold, as a logarithm so that no pressure makes it 0.
    log_above = math.log((rows + 1) * alpha) - pressure
    if log_above <= 0:
        # An exponential tail. Where all scores are equal, their size is the only scale that there is.
        top = float(scores[-1])
        scale = (top - scores[0]) / math.log(rows + 1) or abs(top) or 1.0
        return float(top - log_above * scale)
    place = max(rows - math.exp(log_above), 0)
    below = min(int(place), rows - 1)
    return float(scores[below] + (place - below) * (scores[min(below + 1, rows - 1)] - scores[below]))


def abstention(scores: np.ndarray, totals: np.ndarray, alpha: float, confidence: float) -> float:
    """The largest threshold under which the error is shown to be at most alpha (Angelopoulos et al. 2021).

    `totals` are the running counts of wrong rows. Each threshold of the grid has an exact binomial test, and one
    that passes hands its share of 1 - confidence on to the next (the fallback procedure of Wiens 2003).
    """
    found, level = -math.inf, 0.0
    for threshold, rows in zip(ABSTENTION_GRID.tolist(), scores.searchsorted(ABSTENTION_GRID, "right").tolist()):
        level += (1 - confidence) / len(ABSTENTION_GRID)
        wrong = int(totals[rows - 1]) if rows else 0
        if wrong < alpha * rows and _chance_of_at_most(wrong, rows, alpha) <= level:
            found = threshold
        else:
            level = 0.0
    return found


def _chance_of_at_most(count: int, trials: int, rate: float) -> float:
    """The binomial distribution function below its mean, where terms ten deviations further down add nothing."""
    log_last = math.lgamma(trials + 1) - math.lgamma(count + 1) - math.lgamma(trials - count + 1)
    log_last += count * math.log(rate) + (trials - count) * math.log1p(-rate)
    counts = np.arange(count, max(count - 10 * math.isqrt(count) - 20, 0), -1)
    return math.exp(log_last) * float(1 + (counts * (1 - rate) / ((trials - counts + 1) * rate)).cumprod().sum())
