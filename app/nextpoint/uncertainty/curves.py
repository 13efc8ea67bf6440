"""Where learning curves will end, judged by how the other trials' curves went on.

Each curve is taken as its gap to the leader's. From one step to the next, the gap changes by a regression on itself
and on its last change. That is fitted to the trials that reached both steps, which is sound because a trial is stopped
only on what it has shown so far (Anderson 1957). Chaining the regressions gives a normal forecast of the last gap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

Array = NDArray[np.float64]

# Steps before this share of a whole curve are not read. They cost little, and often mislead.
EARLIEST = 1 / 18
# Until curves say otherwise, a gap stays, and half of its last change comes again. Neither can run away.
PRIOR, LEAST, MOST = np.array([0.0, 0.5]), (-1.0, -0.5), (0.0, 1.0)
# Until then, too, a change is unsure by this share of the leader's own progress and of the gap's last change.
DOUBT = 0.5
# How many curves these priors are worth.
PRIOR_CURVES = 2.0
# Keeps differences of values finite, and a run that diverged from setting the regressions.
HUGE, WIDEST = 1e300, 4.0


@dataclass(frozen=True)
class Endings:
    """Normal distributions of arcsinh((last value - centre) / scale). NaN for a curve that is too short."""

    mean: Array
    std: Array
    centre: float
    scale: float

    def values(self) -> tuple[Array, Array]:
        """The median of each last value, and about its standard deviation."""
        mean = np.clip(self.mean, -WIDEST, WIDEST)
        return self.centre + self.scale * np.sinh(mean), self.scale * np.cosh(mean) * self.std

    def chance_below(self, index: int, values: Array) -> Array:
        """That this curve ends under each of the values."""
        return ndtr((_bent(values.clip(-HUGE, HUGE) - self.centre, self.scale) - self.mean[index]) / self.std[index])


def endings(curves: Sequence[Array], finals: Array, leader: int, last_step: int | None = None) -> Endings:
    """A curve has a row of a step and a value for each report. `finals` is NaN but for finished ones, as the leader."""
    is_finished = ~np.isnan(finals)
    curves = [np.column_stack([curve[:, 0], curve[:, 1].clip(-HUGE, HUGE)]) for curve in curves]
    fullest = max(compress(curves, is_finished), key=lambda curve: (len(curve), curve[-1, 0]))
    steps = np.unique(np.clip(fullest[:, 0], None, last_step))
    steps = steps[:-1][steps[:-1] >= EARLIEST * steps[-1]]
    table = np.column_stack([np.empty((len(curves), len(steps))), finals.clip(-HUGE, HUGE)])
    for row, curve, done in zip(table, curves, is_finished, strict=True):
        row[:-1] = np.where(done | (steps <= curve[-1, 0]), _at(steps, curve, fullest), np.nan)

    gaps, progress = table - table[leader], np.diff(table[leader])
    latest = np.abs(gaps[np.arange(len(gaps)), np.isfinite(gaps).sum(axis=1) - 1])
    scale = float(np.median(latest[latest > 0]) if (latest > 0).any() else np.abs(progress).sum()) or 1.0
    gaps, progress = _bent(gaps, scale), _bent(progress, scale)

    # Each trial's gap and its last change: their means, and their covariance.
    mean, covariance = np.column_stack([gaps[:, 0], np.zeros(len(gaps))]), np.zeros((len(gaps), 2, 2))
    for reached, leaders in zip(gaps.T[1:], progress, strict=True):
        seen = ~np.isnan(reached)
        others = seen & (np.abs(reached) < WIDEST) & (np.abs(mean[:, 0]) < WIDEST) & (np.arange(len(seen)) != leader)
        slopes, squares = _regression(mean[others], (reached - mean[:, 0])[others])
        doubt = (squares + PRIOR_CURVES * DOUBT**2 * (leaders**2 + mean[:, 1] ** 2)) / (others.sum() + PRIOR_CURVES)
        change, onward = np.where(seen, reached - mean[:, 0], mean @ slopes), np.array([slopes + np.eye(2)[0], slopes])
        mean = np.column_stack([mean[:, 0] + change, change])
        covariance = np.where(seen[:, None, None], 0, onward @ covariance @ onward.T + doubt[:, None, None])
    return Endings(mean[:, 0], np.sqrt(covariance[:, 0, 0] + 1e-12), float(table[leader, -1]), scale)


def _at(steps: Array, curve: Array, fullest: Array) -> Array:
    """Before and between its reports a curve is taken to bend as the fullest does. After them it stays level."""
    steps, reported = steps.clip(max=curve[-1, 0]), curve[:, 0]
    bend = np.interp(steps, *fullest.T) - np.interp(steps, reported, np.interp(reported, *fullest.T))
    return np.interp(steps, *curve.T) + bend


def _bent(gaps: Array, scale: float) -> Array:
    with np.errstate(over="ignore"):
        return np.arcsinh(np.clip(gaps / scale, -HUGE, HUGE))


def _regression(x: Array, y: Array) -> tuple[Array, float]:
    """Ridge slopes, drawn towards the prior's, and the sum of the squared residuals."""
    gram = x.T @ x
    ridge = np.diag(PRIOR_CURVES * gram.diagonal() / max(len(x), 1) + 1e-9)
    slopes = np.clip(PRIOR + np.linalg.solve(gram + ridge, x.T @ (y - x @ PRIOR)), LEAST, MOST)
    return slopes, float(((y - x @ slopes) ** 2).sum())
