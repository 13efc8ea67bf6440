"""One metric's results as arrays, and which to keep of too many."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from nextpoint.engine.models.warp import HUGE, WIDEST_GAP, Warp
from nextpoint.space.axes import Array
from nextpoint.spec.work import Completed

# Results that differ by less than this share of every sem, where most have one, are taken as equal.
DROWNED = 1e-6
NEAR_REPEAT = 0.01


@dataclass(frozen=True, slots=True)
class Results:
    """In the user's units."""

    x: Array
    values: Array
    sem: Array
    """NaN where it was not told."""

    @classmethod
    def of(cls, rows: Array, completed: Sequence[Completed], metric: str) -> "Results":
        """`rows` has one for each trial. Trials without the metric are left out."""
        values = np.array([trial.values.get(metric, math.nan) for trial in completed], dtype=float)
        sem = np.array([trial.sem.get(metric, math.nan) for trial in completed], dtype=float)
        found = cls(rows, values, sem)[~np.isnan(values)]
        # Standardising would blow such differences up, and shrink the noise out of the predictions.
        told = found.sem[~np.isnan(found.sem)]
        if 2 * len(told) > len(found) and np.ptp(found.values.clip(-HUGE, HUGE)) < DROWNED * told.min():
            found.values[:] = np.median(found.values)
        return found

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: np.ndarray) -> "Results":
        return Results(self.x[index], self.values[index], self.sem[index])

    def __add__(self, other: "Results") -> "Results":
        return Results(np.vstack([self.x, other.x]), np.r_[self.values, other.values], np.r_[self.sem, other.sem])

    def warp(self, sign: float, softness: float | None = None) -> Warp:
        return Warp.of(self.values, sign, softness, unit=float(np.nan_to_num(self.sem).max()))

    def scaled_sem(self, warp: Warp) -> Array:
        """In units of gap."""
        return np.minimum(self.sem, WIDEST_GAP**0.5 * warp.spread) / warp.spread

    def told_variance(self, warp: Warp) -> Array:
        """On the latent scale. NaN where it was not told."""
        return (self.scaled_sem(warp) * warp.slope(self.values)) ** 2


def subsample(count: int, most: int, *favoured: np.ndarray) -> np.ndarray:
    """At most `most` of `count` indices: the favoured, and an even sample that changes little as the count grows."""
    lottery = np.arange(count) * ((math.sqrt(5) - 1) / 2) % 1
    for indices in favoured:
        lottery[indices] = -1
    return np.sort(np.argsort(lottery, kind="stable")[:most])


def thinned(x: Array) -> np.ndarray:
    """Indices that keep one in three of the near-repeats around an optimum, and every replicate, which shows the noise.

    Each near-repeat counts as new evidence for a spike there, and together they make a model forget the rest.
    """
    distances = np.where(np.tri(len(x), k=-1, dtype=bool), cdist(x, x, "chebyshev"), np.inf)
    earlier = (distances < NEAR_REPEAT).sum(axis=1)
    return np.flatnonzero((earlier == 0) | (earlier % 3 == 1) | (distances == 0).any(axis=1))


def least(losses: Array, count: int) -> np.ndarray:
    """The indices of this many, the least first."""
    return np.argsort(losses, kind="stable")[:count]
