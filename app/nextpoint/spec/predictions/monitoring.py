"""Labels that come after a conformal predictor's answers, and its coverage of them over time."""

from datetime import datetime

from nextpoint.spec.base import Reply
from nextpoint.spec.predictions.conformal import Coverage
from nextpoint.spec.predictions.scores import Interval
from nextpoint.spec.predictions.uploads import RowId


class Observed(Reply):
    version: int
    """The one in use, or the one that was pinned, which `rows`, `coverage` and `alarm` are about."""
    observed: int
    """Labels that were counted."""
    repeated: int
    """Labels for an id that already had one. They changed nothing."""
    dropped: int
    """Incomplete rows left out under `missing=drop`."""
    unknown: list[RowId]
    """Ids that came with a label alone, and have no remembered answer. They changed nothing."""
    rows: int
    """Observed so far."""
    coverage: float | None
    alarm: bool
    notices: list[str]


class Stretch(Reply):
    """Rows that were observed one after another. Older stretches are joined, and so are longer."""

    through: int
    """The number of its last row, among all that were observed."""
    rows: int
    at: datetime
    """When its last row was observed."""
    coverage: float | None
    mean_size: float | None


class ObservedCoverage(Reply):
    rows: int
    coverage: float | None
    """Of the answers as they were given. Null while there is none to judge."""
    interval: Interval | None
    """The 95% interval of `coverage`, for one reading. Only `alarm` allows for repeated readings."""
    mean_size: float | None
    """Classes in a set, or the width of an interval. Null when any is unbounded."""
    recent: Coverage | None
    """The last 500 rows or so."""
    alarm: bool
    """Whether the threshold as fitted has missed more than chance explains. It stays on for this version.
    A class or a group has one of its own only under `conditional`."""
    alarm_at: int | None
    """The number of the observed row that raised it."""
    history: list[Stretch]
    """Oldest first."""


class CoverageOverTime(ObservedCoverage):
    version: int
    target: float
    """The mean of 1 - alpha over the answers."""
    false_alarm_rate: float
    """The most chance that rows without drift ever raise `alarm`, however often it is read."""
    summary: str
    by_class: dict[str, ObservedCoverage] | None
    by_group: dict[str, ObservedCoverage] | None
