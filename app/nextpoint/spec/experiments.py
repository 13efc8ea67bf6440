"""Experiments as they are read and edited."""

from datetime import datetime
from typing import ClassVar, Literal

from nextpoint.spec.base import Expected, Flag, Input, Natural, Page, PointInput, Positive, Reply, examples
from nextpoint.spec.definition import (
    Amount,
    Definition,
    Objectives,
    OutcomeConstraints,
    ParameterConstraints,
    Parameters,
    Related,
    Start,
    Tags,
)
from nextpoint.spec.exclusions import AtMostRules, Forbidden
from nextpoint.spec.methods import AcquisitionSettings, EarlyStopping, Fidelity, Integral, ModelSettings
from nextpoint.spec.readings import Advice


class Counts(Reply):
    running: int
    completed: int
    failed: int
    abandoned: int
    stopped: int
    discarded: int


class Experiment(Definition, Reply):
    """The current definition, and how far the experiment has come."""

    model_config = Reply.model_config | {"extra": "ignore", "json_schema_extra": None}

    uid: str
    state: Literal["active", "paused", "done"]
    paused: bool
    done: Literal["budget", "exhausted", "converged"] | None
    counts: Counts
    cost_spent: float
    """Told costs, or elapsed seconds where none was told, with the expected cost of running trials."""
    best_values: dict[str, float] | None
    """The values of the best observed trial."""
    advice: Advice | None
    created_at: datetime
    updated_at: datetime


class NewExperiment(Experiment):
    status_code: ClassVar[int] = 201


class ExperimentPage(Page):
    experiments: list[Experiment]


class Edit(Input):
    """Each field that is sent replaces that field of the definition. Null clears an optional one."""

    model_config = examples({"max_trials": 200}, {"paused": True})

    expected: Expected = {}
    paused: Flag | None = None
    parameters: Parameters | None = None
    past_values: PointInput = {}
    """For each parameter that is added: the value that earlier trials ran with."""
    objectives: Objectives | None = None
    parameter_constraints: ParameterConstraints | None = None
    forbidden: Forbidden | None = None
    at_most: AtMostRules | None = None
    outcome_constraints: OutcomeConstraints | None = None
    start: Start | None = None
    """Those that are new are queued."""
    model: ModelSettings | None = None
    acquisition: AcquisitionSettings | None = None
    max_trials: Positive | None = None
    max_cost: Amount | None = None
    seed: Natural | None = None
    allow_repeats: Flag | None = None
    early_stopping: EarlyStopping | None = None
    fidelity: Fidelity | None = None
    related: Related | None = None
    integral: Integral | None = None
    evaluation_price: Amount | None = None
    tags: Tags | None = None
