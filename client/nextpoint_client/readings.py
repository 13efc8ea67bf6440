"""Replies about an experiment and its model. The OpenAPI schema describes each field."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from nextpoint_client.replies import Point, Reply, Value, reply


@reply
class Counts(Reply):
    running: int
    completed: int
    failed: int
    abandoned: int
    stopped: int
    discarded: int


@reply
class Advice(Reply):
    stop: bool
    reason: str
    expected_improvement: float | None


@reply
class Status(Reply):
    """An experiment's current definition, and how far it has come. `raw` holds the method settings too."""

    name: str
    uid: str
    state: str
    paused: bool
    done: str | None
    counts: Counts
    cost_spent: float
    best_values: dict[str, float] | None
    advice: Advice | None
    parameters: list[dict[str, Any]]
    objectives: list[dict[str, Any]]
    parameter_constraints: list[dict[str, Any]]
    outcome_constraints: list[dict[str, Any]]
    integral: dict[str, Any] | None
    fidelity: dict[str, Any] | None
    related: list[str] | str
    max_trials: int | None
    max_cost: float | None
    seed: int | None
    tags: list[str]
    created_at: datetime
    updated_at: datetime

    @property
    def parameter_names(self) -> list[str]:
        return [parameter["name"] for parameter in self.parameters]

    @property
    def objective_names(self) -> list[str]:
        return [objective["name"] for objective in self.objectives]

    @property
    def required_metrics(self) -> list[str]:
        """What every result must hold: the objectives, then the constrained metrics."""
        return list(dict.fromkeys(self.objective_names + [rule["metric"] for rule in self.outcome_constraints]))


@reply
class Freshness(Reply):
    observations_seen: int
    stale: bool


@reply
class Prediction(Reply):
    mean: float
    std: float
    lower: float | None
    upper: float | None


@reply
class Predictions(Freshness):
    predictions: list[dict[str, Prediction]]
    level: float


@reply
class Recommendation(Reply):
    parameters: Point
    predictions: dict[str, Prediction]


@reply
class Scorecard(Reply):
    """`raw` holds the coverage at other levels, and each point."""

    rows: int
    summary: str
    coverage: float
    mean_width: float
    log_score: float
    rmse: float
    calibration_error: float


@reply
class ModelCalibration(Reply):
    level: float
    forecasts: Scorecard | None
    corrected_coverage: float | None
    stretch: float
    leave_one_out: Scorecard | None


@reply
class FidelityEffect(Reply):
    value: Value
    bias: float
    noise: float
    cost: float | None


@reply
class ModelReport(Freshness):
    kind: str | None
    kernel: str | None
    acquisition: str | None
    method: dict[str, Any] | None
    hyperparameters: dict[str, Any]
    fit_seconds: float | None
    fitted_at: datetime | None
    related: dict[str, float]
    related_weights: dict[str, float]
    fidelities: list[FidelityEffect]
    error: str | None
    calibration: dict[str, ModelCalibration]


@reply
class Importance(Freshness):
    """Each field is by objective, then by parameter."""

    importance: dict[str, dict[str, float]]
    total_effects: dict[str, dict[str, float]]
    main_effects: dict[str, dict[str, float]]
    intervals: dict[str, dict[str, list[float]]] | None = None
    """Where each share lies in nine of ten functions drawn from the model."""


@reply
class AcquisitionValues(Freshness):
    acquisition: str
    values: list[float]
    quantity: str | None
    quantities: list[float] | None


@reply
class OptimumSample(Reply):
    parameters: Point
    value: float


@reply
class OptimumValue(Reply):
    mean: float
    lower: float
    upper: float


@reply
class Optimum(Freshness):
    objective: str
    samples: list[OptimumSample]
    value: OptimumValue
    entropy: float
    entropy_by_parameter: dict[str, float]


@reply
class Progress(Reply):
    step: int
    values: dict[str, float]


@reply
class Curve(Reply):
    trial: int
    reports: list[Progress]


@reply
class Queued(Reply):
    id: int
    parameters: Point
    retry_of: int | None
    given: Point | None = None
    """Of a point that was queued with only some parameters: those."""


@reply
class Candidates(Reply):
    """What a table has given a parameter."""

    parameter: str
    count: int
    descriptors: list[str]
    notices: list[str]
