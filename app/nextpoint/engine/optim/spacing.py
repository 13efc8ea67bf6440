"""Keeping trials that run at the same time apart."""

import numpy as np
from scipy.spatial.distance import cdist

from nextpoint.space.axes import Array
from nextpoint.space.crowding import NEAR

# A running trial claims this share of its distance to the nearest result, within these shares of each range.
CLAIM = 0.1
LEAST_CLAIM, MOST_CLAIM = NEAR, 0.02


class Spacing:
    """A model that is sure of the optimum would put a whole batch on it, which would teach one point's worth."""

    def __init__(self, results: Array) -> None:
        self._results = results
        self._running, self._claims = results[:0], np.empty(0)

    def add(self, running: Array) -> None:
        nearest = cdist(running, self._results, "chebyshev").min(axis=1)
        self._running = np.vstack([self._running, running])
        self._claims = np.concatenate([self._claims, np.clip(CLAIM * nearest, LEAST_CLAIM, MOST_CLAIM)])

    def clear_first(self, rows: Array, count: int = 1) -> Array:
        """Moves to the end the rows that a running trial claims, or a better row when `count` are to be taken."""
        claimed = (cdist(rows, self._running, "chebyshev") <= self._claims).any(axis=1)
        leading = np.flatnonzero(~claimed)[: 4 * count - 3]
        claimed[leading] = np.tril(cdist(rows[leading], rows[leading], "chebyshev") <= LEAST_CLAIM, -1).any(axis=1)
        return rows[np.argsort(claimed, kind="stable")]
