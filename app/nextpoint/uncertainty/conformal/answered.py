"""How rows were answered, in the numbers that it takes to judge the answers once their labels come."""

from typing import NamedTuple

import numpy as np

from nextpoint_client.offline.data import Predictions, Regression
from nextpoint_client.offline.predictor import Predictor
from nextpoint_client.offline.scores import Band, Settings, band, class_scores, members


class Answered(NamedTuple):
    """Each has a line for each row. Limits have a column for each class where each has its own, and otherwise one."""

    outputs: np.ndarray
    """Every class's score; or a band's lower end, upper end and unit."""
    limits: np.ndarray
    """The thresholds of the answer."""
    adapted: np.ndarray
    """Those at the fit's own alpha at that time."""
    fitted: np.ndarray
    """Those at the fit's own alpha before any label moved them."""
    alpha: np.ndarray
    observed: np.ndarray
    """How many labels an adaptive predictor had had. NaN for a row that came with its label, and had no answer."""

    def packed(self) -> np.ndarray:
        """Rows by numbers. This is a stored format."""
        return np.column_stack(self).astype("<f8", order="C", copy=False)

    @classmethod
    def unpacked(cls, packed: np.ndarray, classes: list[str] | None, settings: Settings) -> "Answered":
        outputs = len(classes) if classes else len(Band._fields)
        limits = outputs if settings.conditional == "class" else 1
        *matrices, last = np.split(packed, outputs + limits * np.arange(4), axis=1)
        return cls(*matrices, *last.T)


def record(fitted: Predictor, current: Predictor, data: Predictions, alpha: float | None, observed: float) -> Answered:
    """`current` answers `data` at `alpha`. It is `fitted` with the thresholds that labels have moved."""
    settings, rows = current.settings, len(data)
    if isinstance(data, Regression):
        outputs = np.column_stack(np.broadcast_arrays(*band(data, settings.score)))
    else:
        outputs = np.concatenate([scores for _, _, scores in class_scores(data, settings)])
    limits = current.limits(data, alpha), current.limits(data), fitted.limits(data)
    by_row = [np.broadcast_to(each, (rows, each.shape[1])) for each in limits]
    return Answered(outputs, *by_row, np.full(rows, alpha or settings.alpha), np.full(rows, observed))  # type: ignore[call-arg]


def judged(outputs: np.ndarray, limits: np.ndarray, truth: Predictions, settings: Settings) -> tuple[np.ndarray, ...]:
    """As `of_sets`, for recorded answers of either kind. For classes, also the sets."""
    if isinstance(truth, Regression):
        return of_intervals(Band(*outputs.T), limits[:, 0], truth.truth)
    return *of_sets(inside := members(outputs, limits, settings), truth.truth, settings), inside


def of_intervals(around: Band, limits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # By score, since a sum's rounding could drop a value that lies exactly on an end.
    return (around.scores(labels) <= limits).astype(float), np.diff(around.intervals(limits))[:, 0]


def of_sets(inside: np.ndarray, labels: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """The share of each row's truth that is covered, and the size of its set.

    The share is NaN where nothing is promised: for an abstention, or a row without labels.
    """
    sizes = inside.sum(axis=1)
    if labels.ndim == 2:
        counts = labels.sum(axis=1)
        return (inside & labels).sum(axis=1) / np.where(counts, counts, np.nan), sizes
    covered = inside[np.arange(len(labels)), labels].astype(float)
    return np.where(sizes, covered, np.nan) if settings.abstain else covered, sizes
