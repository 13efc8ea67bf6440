"""What the dashboard reads besides the API. These types may change with any release."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from nextpoint.spec import limits
from nextpoint.spec.base import Input, Reply, Text
from nextpoint.spec.charts import Record
from nextpoint.spec.experiments import Experiment
from nextpoint.spec.trials import Trial, TrialState

TABLE_ROWS = 50


class Visitor(Reply):
    role: str | None
    """Null when the visitor has to sign in."""
    experiment: str | None = None
    scopes: list[str] = []
    detail: str | None = None


class Summary(Reply):
    experiment: Experiment
    workers: int
    """Those that hold a running trial, or have just ended one."""
    asked: int
    """Trials that count against `max_trials`."""
    spreads: dict[str, float]
    """How far each metric's results lie apart, which decides how many digits to show."""


class Summaries(Reply):
    summaries: list[Summary]
    matching: int
    now: datetime


class Status(Summary):
    best: Trial | None
    running: list[Trial]
    """The oldest of them."""
    last_trial: int
    newest_suggested: int | None
    """The last trial that the model chose."""
    has_curves: bool
    model_error: str | None
    version: str
    """Changes when a trial starts, reports, ends or is corrected."""
    model_version: str
    now: datetime


class ListQuery(Input):
    filter: Text = ""
    offset: int = Field(0, ge=0, le=limits.INTEGER)


class ExperimentsQuery(ListQuery):
    tag: Text = ""


class TableQuery(ListQuery):
    state: TrialState | None = None
    sort: Text = "trial.id"
    """`trial.FIELD`, `parameters.NAME` or `values.NAME`."""
    order: Literal["ascending", "descending"] = "descending"


class TrialTable(Reply):
    rows: list[Record] = []
    matching: int = 0
    metrics: list[str]
    front: list[int] = []
    """The ids among `rows` that are on the Pareto front."""
    problem: str | None = None
    """What is wrong with the filter."""
    why_none: str | None = None
    """Why a sound filter matches nothing."""
