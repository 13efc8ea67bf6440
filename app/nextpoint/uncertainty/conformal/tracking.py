"""A threshold that follows the labels.

It is a quantile of the latest scores, which follows a shift however late the labels are. The quantile's level moves
with the misses beyond alpha so far, as in adaptive conformal inference (Gibbs and Candès 2021), which repays what
the shift has cost. Angelopoulos, Candès and Tibshirani (2023) call the two parts a scorecaster and an integrator.
"""

import math
from bisect import bisect_left, insort
from collections import deque
from dataclasses import dataclass

import numpy as np

from nextpoint_client.offline.thresholds import tracked

# The window is long enough to hold about this many misses.
WINDOW_MISSES, FEWEST_ROWS, MOST_ROWS = 30, 200, 10_000
# So many misses beyond alpha divide the level by e.
REPAY_MISSES = 100
# Repaying faster than over this many times the labels' delay would overshoot.
REPAY_DELAYS = 2
# A run of easy rows at most doubles the level, and is not saved up to excuse later misses.
_LEAST_PRESSURE = -math.log(2)
_MILD_PRESSURE = 1
_DELAY_MEMORY = 500


@dataclass
class Tracker:
    recent: np.ndarray
    """The latest scores, oldest first."""
    rows: int = 0
    excess: float = 0
    """Misses beyond alpha times the rows."""
    delay: float = 0
    """How many of the stratum's labels have lately come between an answer and its own."""

    @classmethod
    def start(cls, fitted_scores: np.ndarray, alpha: float) -> "Tracker":
        """From evenly spaced quantiles of the ascending calibration scores, in no order."""
        count = min(len(fitted_scores), _window(alpha))
        places = np.arange(1, count + 1) * (len(fitted_scores) + 1) // (count + 1) - 1
        return cls(fitted_scores[np.random.default_rng(0).permutation(places)])

    def pressure(self, alpha: float) -> float:
        # One standard deviation of the misses is let be: repaying it would only widen the answers.
        by_chance = math.sqrt(alpha * (1 - alpha) * self.rows)
        return min(self.excess, max(self.excess - by_chance, 0)) / self._scale(alpha)

    def threshold(self, alpha: float) -> float:
        return tracked(np.sort(self.recent), alpha, self.pressure(alpha))

    def follow(
        self, scores: np.ndarray, limits: np.ndarray, lateness: np.ndarray, is_kept: np.ndarray, alpha: float
    ) -> np.ndarray:
        """Learns from rows in turn, and gives the limits that judged them.

        `limits` are those that the rows were answered with, or NaN for a row that gets the threshold of its turn.
        `lateness` is the share of all labels that came after the answer. A row that `is_kept` is covered regardless.
        """
        recent, ordered, most = deque(self.recent.tolist()), sorted(self.recent.tolist()), _window(alpha)
        used = []
        for score, limit, late, kept in zip(*(x.tolist() for x in (scores, limits, lateness, is_kept)), strict=True):
            if math.isnan(limit):
                limit = tracked(ordered, alpha, self.pressure(alpha))
            used.append(limit)
            # Misses that piled up while labels were late keep their slower pace. The quick one would blow answers up.
            if late * self.rows > self.delay or self.pressure(alpha) < _MILD_PRESSURE:
                self.delay += (late * self.rows - self.delay) / _DELAY_MEMORY
            self.rows += 1
            if limit < math.inf:
                excess = self.excess + (score > limit and not kept) - alpha
                self.excess = max(excess, _LEAST_PRESSURE * self._scale(alpha))
            recent.append(score)
            insort(ordered, score)
            if len(recent) > most:
                del ordered[bisect_left(ordered, recent.popleft())]
        self.recent = np.array(recent)
        return np.array(used)

    def _scale(self, alpha: float) -> float:
        return max(REPAY_MISSES, REPAY_DELAYS * alpha * self.delay)


def _window(alpha: float) -> int:
    return min(max(math.ceil(WINDOW_MISSES / alpha), FEWEST_ROWS), MOST_ROWS)
