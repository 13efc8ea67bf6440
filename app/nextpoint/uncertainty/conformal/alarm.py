"""The drift alarm: a test martingale that bets on misses, and so may be read after every row.

Without drift, a fit's misses are independent with one chance, which is Beta distributed because the threshold was
itself drawn (Vovk 2012). So the chance of the next miss is known exactly, and bets against it are fair. Every row
starts bets with a share of one unit of wealth, as in an e-detector (Shin, Ramdas and Rinaldo 2023), so that a late
fall is not weighed down by a good past. By Ville's inequality, the wealth ever reaches 1 / level with a chance of at
most that level.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from nextpoint_client.offline.thresholds import rank_of

FALSE_ALARM_RATE = 0.01
"""Over a version's whole life."""

# How that rate is shared: for a threshold so unlucky that its own misses pass for drift, and for the bets.
_UNLUCKY, _BETS = 0.2, 0.8
# Of the bets' part, for those on single classes or groups. The rest is for those on all rows.
_STRATA = 0.25
# Each bet is that the odds of a miss have grown by a factor. 2.25 takes 90% to 80%.
_ODDS, _STAKES = np.array([[1.3], [2.25], [6]]), np.array([[0.25], [0.5], [0.25]])
# The wealth that bets on drift from the first row; and about how many rows pass before later starts get less.
_AT_FIRST_ROW, _EARLY_ROWS = 0.25, 100


class Expected(NamedTuple):
    """A stratum's chance of a miss without drift: as if `misses` of `rows` had been seen, within bounds."""

    misses: float
    rows: float
    least: float
    most: float


@lru_cache(maxsize=4096)
def expected_of(rows: int, alpha: float, strata: int, *, is_exact: bool) -> Expected:
    """For a threshold from so many rows. Unless the Beta law `is_exact`, the chance stays at its upper bound."""
    misses = max(rows + 1 - rank_of(rows, alpha), 1)
    most = max(float(betaincinv(misses, max(rows + 1 - misses, 1), 1 - _UNLUCKY * FALSE_ALARM_RATE / strata)), alpha)
    # A fall that leaves coverage above the target is no cause for alarm.
    return Expected(misses, rows + 1, alpha if is_exact else most, most)


def level_of(strata: int, *, is_overall: bool) -> float:
    share = 1 if strata == 1 else 1 - _STRATA if is_overall else _STRATA / strata
    return FALSE_ALARM_RATE * _BETS * share


@dataclass
class Watch:
    rows: int = 0
    misses: float = 0
    log_wealth: list[float] = field(default_factory=list)
    """Of each bet. Empty before the first row."""

    def chances(self, missed: np.ndarray, expected: Expected) -> np.ndarray:
        """Of a miss in each of the next rows, given those before it."""
        misses = expected.misses + self.misses + missed.cumsum() - missed
        return (misses / (expected.rows + self.rows + np.arange(len(missed)))).clip(expected.least, expected.most)

    def bet(self, missed: np.ndarray, chances: np.ndarray, level: float) -> int | None:
        """Takes the next rows, and gives the index of the first that leaves the wealth at 1 / `level` or more.

        A miss may be a share, from 0 to 1.
        """
        if not len(missed):
            return None
        gains = np.log1p(missed * (_ODDS - 1)) - np.log1p(chances * (_ODDS - 1))
        growth = gains.cumsum(axis=1)
        stakes = np.log(_STAKES * _starts(self.rows, len(missed))) - (growth - gains)
        if self.log_wealth:
            stakes[:, 0] = np.logaddexp(stakes[:, 0], self.log_wealth)
        log_wealth = growth + np.logaddexp.accumulate(stakes, axis=1)
        self.rows, self.misses = self.rows + len(missed), self.misses + float(missed.sum())
        self.log_wealth = log_wealth[:, -1].tolist()
        reached = np.logaddexp.reduce(log_wealth, axis=0) >= -math.log(level)
        return int(reached.argmax()) if reached.any() else None


def _starts(before: int, count: int) -> np.ndarray:
    """The wealth that each row starts its bets with. Over all rows for ever, it adds up to 1."""
    rows = np.arange(before, before + count) + float(_EARLY_ROWS)
    # The steps of 1 / log(rows), written so that nothing cancels.
    starts = (1 - _AT_FIRST_ROW) * math.log(_EARLY_ROWS) * np.log1p(1 / rows) / (np.log(rows) * np.log(rows + 1))
    starts[0] += _AT_FIRST_ROW * (before == 0)
    return starts
