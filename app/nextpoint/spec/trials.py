"""Trials, and the requests that ask for, tell and change them."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, ValidationError, WrapValidator, model_validator
from pydantic_core.core_schema import ValidatorFunctionWrapHandler

from nextpoint.spec import limits
from nextpoint.spec.base import (
    WHOLE,
    Bound,
    Expected,
    Flag,
    Input,
    Label,
    Metadata,
    Natural,
    Number,
    Page,
    Point,
    PointInput,
    Reply,
    Text,
    Wait,
    examples,
)
from nextpoint.spec.readings import Freshness, Prediction, Recommendation

TrialState = Literal["running", "completed", "failed", "abandoned", "stopped", "discarded"]
Source = Literal["initial", "model", "manual", "queued", "fallback"]
Done = Literal["budget", "exhausted", "converged"]
Outside = Literal["refuse", "keep"]
Side = Literal["below", "above"]


def _advise_failed(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError as error:
        if error.errors()[0]["type"] == "finite_number":
            raise ValueError(
                'NaN and infinity are not results; tell {"state": "failed"} for a run that diverged'
            ) from None
        raise


Measured = Annotated[Number, WrapValidator(_advise_failed)]
Values = Annotated[dict[Label, Measured], Field(max_length=limits.METRICS)]
NonNegative = Annotated[Bound, Field(ge=0)]
Censored = Annotated[dict[Label, Side], Field(max_length=limits.METRICS)]
# An empty list is stored as null, which costs a large import nothing.
Listed = Annotated[list[str], BeforeValidator(lambda stored: stored or [])]


class Result(Input):
    """What one evaluation gave."""

    values: Annotated[dict[Label, Measured | None], Field(max_length=limits.METRICS)] | None = None
    """Every objective and constrained metric, and any other metric worth keeping.

    Null stands for one that is not measured yet. A later tell may fill it.
    """
    value: Measured | None = None
    """Short for `values`, when there is one objective."""
    sem: Annotated[dict[Label, NonNegative], Field(max_length=limits.METRICS)] | NonNegative | None = None
    """Standard errors by metric, or one number for the one objective. Left out, the noise is inferred."""
    censored: Censored | None = None
    """By metric: the true value is `below` or `above` the one told, which is the instrument's limit."""
    cost: NonNegative | None = None
    zero: Flag = False
    """In an integral with `log_values`: the integrand is exactly zero here."""
    reason: Text | None = None
    metadata: Metadata | None = None
    """Free-form. Merged into the trial's, key by key."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.value is not None and self.values is not None:
            raise ValueError("give `value` or `values`, not both")
        return self


class Tell(Result):
    model_config = examples({"values": {"loss": 0.31}, "sem": {"loss": 0.01}, "cost": 42}, {"state": "failed"})

    state: Literal["completed", "failed", "abandoned", "stopped"] = "completed"
    parameters: PointInput | None = None
    """The values really used, where they differ from the suggestion."""


class Correction(Result):
    """Only the fields sent change. `values`, `sem` and `censored` change metric by metric.

    A null value takes a measurement back, and a new value is censored only if the correction says so.
    """

    model_config = examples({"values": {"loss": 0.13}, "reason": "mistyped"}, {"state": "discarded"})

    state: Literal["completed", "failed", "stopped", "discarded", "running"] | None = None
    """`running` takes back a failure, an abandonment or a discard, so that the trial can be told again."""
    parameters: PointInput | None = None
    expected: Expected = {}


class Observation(Result):
    parameters: PointInput
    state: Literal["completed", "failed", "stopped"] = "completed"


class Observations(Input):
    model_config = examples(
        {"observations": [{"parameters": {"lr": 0.01, "layers": 2, "optimizer": "sgd"}, "values": {"loss": 0.4}}]}
    )

    observations: Annotated[list[Observation], Field(max_length=limits.IMPORT_ROWS, fail_fast=True)]


class Ask(Input):
    model_config = examples({"count": 1, "worker": "gpu-3", "lease_seconds": 60})

    count: Annotated[int, Field(strict=True, ge=1, le=limits.ASK_COUNT), WHOLE] = 1
    worker: Label | None = None
    wait: Wait = 30
    """The most seconds to wait for a model that has seen every earlier tell."""
    lease_seconds: Annotated[Number, Field(gt=0, le=limits.LEASE_SECONDS)] | None = None
    """A trial with no heartbeat or report for this long is abandoned. Left out, it never is."""
    resume: Flag = False
    """First return this worker's running trials, and its expired ones that nobody has taken."""
    fixed: PointInput = {}
    """Parameters to hold constant for this ask."""
    shared: Annotated[list[Label], Field(max_length=limits.PARAMETERS)] = []
    """Parameters that take one value for the whole batch. The model chooses it, unless a queued point comes first."""
    metadata: Metadata = {}

    @model_validator(mode="after")
    def _resume_needs_worker(self) -> Self:
        if self.resume and not self.worker:
            raise ValueError("`resume` needs a `worker` name that is unique to the worker")
        return self


class Report(Input):
    model_config = examples({"step": 3, "values": {"loss": 0.52}})

    step: Natural
    values: Values | None = None
    value: Measured | None = None
    """Short for `values`, when there is one objective."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.value is None) == (not self.values):
            raise ValueError("give either `value` or `values`")
        return self


class Enqueue(Input):
    model_config = examples({"points": [{"lr": 0.003, "layers": 4, "optimizer": "adam"}]})

    points: Annotated[list[PointInput], Field(min_length=1, max_length=limits.POINTS)]
    """The model chooses any parameter that one leaves out."""
    metadata: Metadata = {}


class Progress(Reply):
    step: int
    values: dict[str, float]


class Superseded(Reply):
    """What a trial held before a correction."""

    corrected_at: datetime
    state: TrialState
    parameters: Point
    values: dict[str, float] | None
    sem: dict[str, float] | None
    cost: float | None
    zero: bool
    reason: str | None
    censored: dict[str, Side] | None = None
    unmeasured: Listed = []


class Trial(Reply):
    model_config = ConfigDict(from_attributes=True, validate_by_name=True)

    id: int
    state: TrialState
    parameters: Point
    values: dict[str, float] | None
    unmeasured: Listed = []
    """The metrics that were told as null, and so are not in `values`. A later tell may fill them."""
    sem: dict[str, float] | None
    censored: dict[str, Side] | None = None
    warnings: Listed = []
    """Each names a result that is far from what the model expected. It is stored all the same."""
    cost: float | None
    zero: bool
    feasible: bool | None
    """Whether a completed trial keeps to the outcome constraints. Null without any, or while that is not known."""
    reason: str | None
    """Why it failed, was abandoned, stopped or corrected."""
    worker: str | None
    source: Source
    fallback_reason: str | None
    observations_seen: int | None
    """How many completed trials the model behind it had been fitted on. Null for a point that the user chose."""
    stale: bool
    """True when that model had not seen every earlier tell."""
    predictions: dict[str, Prediction] | None
    """What the model expected before the result came, with 90% intervals."""
    retry_of: int | None
    suggested_parameters: Point | None
    """The suggestion, when the trial was told with other parameters."""
    last_report: Progress | None
    corrections: list[Superseded]
    metadata: dict[str, JsonValue] = Field(validation_alias="user_metadata")
    created_at: datetime
    finished_at: datetime | None
    lease_expires_at: datetime | None


class Trials(Reply):
    trials: list[Trial]


class TrialPage(Page, Trials):
    pass


class Asked(Trials):
    done: Literal[Done, "fixed_exhausted"] | None = None
    """Why no more trials will come. `fixed_exhausted` speaks only of this ask's `fixed` values: others are open."""
    retry_after: float | None = None
    """Seconds after which there may be more."""


class Verdict(Reply):
    stop: bool


class Curve(Reply):
    trial: int
    reports: list[Progress]


class CurvePage(Page):
    curves: list[Curve]


class Queued(Reply):
    id: int
    parameters: Point
    given: Point | None = None
    """Of a point that was queued with only some parameters: those. The rest may change until it is asked for."""
    retry_of: int | None


class Queue(Page):
    queue: list[Queued]


class Best(Freshness):
    observed: Trial | None
    """The best feasible result at the target fidelity; with several objectives, the best on the first."""
    recommended: Recommendation | None
    """The model's choice, which under noise is often the better one.

    With several objectives, the tried point that it expects to dominate the most volume alone.
    """
    pareto: list[Trial]
    """The feasible trials that no other dominates by their told values, best first on the first objective."""
    hypervolume: float | None = None
    """Of the Pareto front, with several objectives. It is estimated once trials^(objectives - 2) exceeds 10^9."""
    reference: dict[str, float] | None = None
    """Where the hypervolume starts: each `threshold`, or else a tenth of the front's extent beyond its worst value."""
    detail: str | None = None
    """Why `observed` or `recommended` is null."""
