"""Coverage over time, in bounded room: stretches of rows, of which the older are the longer."""

import numpy as np

COLUMNS = ROWS, JUDGED, COVERED, SIZE, UNBOUNDED, TARGET, THROUGH, AT = range(8)
"""Those before `THROUGH` are sums over a stretch's rows. The last two are its last row's number and time."""

STRETCH_ROWS = 100
RECENT_ROWS = 500


def empty() -> np.ndarray:
    return np.empty((0, len(COLUMNS)))


def entries(covered: np.ndarray, sizes: np.ndarray, targets: np.ndarray, before: int, now: float) -> np.ndarray:
    """A stretch for each row. `covered` is NaN for one that the promise is not about."""
    ones, bounded = np.ones(len(covered)), np.isfinite(sizes)
    sums = [ones, ~np.isnan(covered), np.nan_to_num(covered), np.where(bounded, sizes, 0), ~bounded, targets]
    return np.column_stack([*sums, before + ones.cumsum(), now * ones])


def extended(history: np.ndarray, rows: np.ndarray, most: int) -> np.ndarray:
    """`rows` fill up the last stretch, and then make new ones."""
    room = max(int(STRETCH_ROWS - history[-1, ROWS]), 0) if len(history) else 0
    starts = [*range(len(history)), *range(len(history) + room, len(history) + len(rows), STRETCH_ROWS)]
    history = _joined(np.concatenate([history, rows]), np.array(starts))
    while len(history) > most:
        lengths = history[:, ROWS]
        ages = lengths.sum() - lengths.cumsum()
        cheapest = ((lengths[:-1] + lengths[1:]) / np.sqrt(ages[1:] + 1)).argmin()
        history[cheapest + 1, :THROUGH] += history[cheapest, :THROUGH]
        history = np.delete(history, cheapest, axis=0)
    return history


def total(history: np.ndarray) -> np.ndarray:
    return history[:, :THROUGH].sum(axis=0)


def recent(history: np.ndarray) -> np.ndarray:
    """The total of the fewest last stretches that hold `RECENT_ROWS`."""
    return total(history[-1 - history[::-1, ROWS].cumsum().searchsorted(RECENT_ROWS) :])


def _joined(history: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.hstack([np.add.reduceat(history[:, :THROUGH], starts), np.maximum.reduceat(history[:, THROUGH:], starts)])
