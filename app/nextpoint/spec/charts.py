"""An experiment's charts: which there are, their options, and the plain data that they are drawn from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import Field

from nextpoint.spec import limits
from nextpoint.spec.base import Input, Label, Name, Point, Value
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import ChoiceParameter
from nextpoint.spec.rationale import Rationale

ChartName = Literal[
    "progress",
    "cost",
    "timeline",
    "parallel",
    "pareto",
    "hypervolume",
    "curves",
    "importance",
    "slices",
    "contour",
    "optimum",
    "forecasts",
    "integral",
]
ChartFormat = Literal["png", "svg", "json"]
MOST_CURVES = 80
MOST_SLICES = 12
# The latest results, by which a metric's spread is judged.
SPREAD_RESULTS = 64


class ChartSize(Input):
    width: int = Field(720, ge=240, le=2400)
    """In CSS pixels. A PNG has twice as many."""


class CoverageOptions(ChartSize):
    predictions: Name | None = None
    """The upload to measure coverage on. Without one, the chart is of the observed rows over time."""
    version: int | None = Field(None, ge=1, le=limits.INTEGER)
    """In place of the one in use."""


class ChartOptions(ChartSize):
    """A chart ignores the options that do not bear on it."""

    metric: Label | None = None
    """The metric to show. By default the first objective."""
    x: Label | None = None
    """A parameter for `contour`, `slices` and `optimum`; an objective for `pareto`."""
    y: Label | None = None
    """A second parameter for `contour`; a second objective for `pareto`."""
    trial: int | None = Field(None, ge=0, le=limits.INTEGER)
    """For `slices` and `contour`: cut through this trial, knowing only what was known when it was asked for.
    By default they cut through the best trial, knowing everything."""
    scale: Literal["auto", "linear", "log"] = "auto"
    """Of the metric's axis. `auto` is logarithmic for positive values that would crowd at the low end."""
    check: Literal["forecasts", "leave_one_out"] | None = None
    """For `forecasts`: which predictions to check. By default the forecasts, once there are any."""
    wait: float = Field(30, ge=0, le=limits.WAIT_SECONDS)
    """The most seconds to wait for a model that has seen every tell."""


@dataclass(frozen=True, slots=True)
class Record:
    """As much of a trial as charts and the trial table need."""

    id: int
    state: str
    parameters: Point
    values: dict[str, float]
    cost: float | None
    worker: str | None
    source: str
    started: float
    ended: float | None
    revision: int | None
    counts: bool
    """Completed, feasible and at the target fidelity, so that it can be the best."""
    feasible: bool | None = None
    unmeasured: list[str] | None = None
    censored: dict[str, str] | None = None


def spreads(results: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """For each metric that varies, the distance between its quartiles; failing that, its range."""
    by_metric: dict[str, list[float]] = {}
    for values in results:
        for name, value in values.items():
            by_metric.setdefault(name, []).append(value)
    found = {}
    for name, told in by_metric.items():
        told.sort()
        quarter = len(told) // 4
        if spread := told[-1 - quarter] - told[quarter] or told[-1] - told[0]:
            found[name] = min(spread, limits.BOUND)
    return found


@dataclass(frozen=True)
class Story:
    """An experiment and its trials, in the order of their ids."""

    definition: Definition
    records: list[Record]
    now: float

    @cached_property
    def spreads(self) -> dict[str, float]:
        """The distance over which each metric and each range varies, which decides how many digits to show."""
        latest = [record.values for record in self.records if record.state == "completed"][-SPREAD_RESULTS:]
        ranges = [each for each in self.definition.parameters if not isinstance(each, ChoiceParameter)]
        return spreads(latest) | {each.name: each.bounds[1] - each.bounds[0] for each in ranges}


@dataclass(frozen=True)
class Section:
    """A model's view of one metric over a grid. The last parameter varies fastest."""

    grid: dict[str, list[Value]]
    mean: list[float]
    std: list[float]
    lower: list[float | None]
    upper: list[float | None]
    acquisition: list[float | None]
    """From 0 to 1, the highest value of any section. None where there is none, or no trial is allowed."""


@dataclass(frozen=True)
class Viewpoint:
    """The trial that sections pass through, and what the model behind them knew."""

    trial: int
    anchor: Point
    revision: int
    """Trials that ended after this are not known."""
    running: list[Point]
    looks_back: bool
    """Whether this is the moment when the trial was asked for."""
    rationale: Rationale | None = None
    """What was recorded then. Looking back, no other acquisition is shown."""


@dataclass(frozen=True)
class Cut:
    viewpoint: Viewpoint
    metric: str
    sections: list[Section]
    acquisition: str | None
