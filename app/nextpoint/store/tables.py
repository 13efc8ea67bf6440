"""The tables of experiments and their trials. An experiment's row lock guards all of its other rows."""

from functools import lru_cache
from typing import Any

from sqlalchemy import ForeignKey, ForeignKeyConstraint, Index
from sqlalchemy.orm import Mapped, mapped_column

from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition
from nextpoint.store.base import NEVER_REUSE_IDS, Base, Id, Json, Serial

parse_definition = lru_cache(maxsize=256)(Definition.model_validate_json)


def _experiment_id(*, primary_key: bool = False, index: bool = False) -> Mapped[int]:
    return mapped_column(Id, ForeignKey("experiments.id", ondelete="CASCADE"), primary_key=primary_key, index=index)


class ExperimentRow(Base):
    __tablename__ = "experiments"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[Serial]
    uid: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str] = mapped_column(unique=True)
    definition_json: Mapped[str]
    definition_version: Mapped[int] = mapped_column(default=0)
    paused: Mapped[bool] = mapped_column(default=False)
    exhausted: Mapped[bool] = mapped_column(default=False)
    converged: Mapped[bool] = mapped_column(default=False)
    advice: Mapped[dict[str, Any] | None] = mapped_column(Json)
    created_at: Mapped[float]
    updated_at: Mapped[float]

    # Kept in step with the trials, so that no request has to count them.
    next_trial_id: Mapped[int]
    counts: Mapped[dict[str, int]] = mapped_column(Json)
    asked: Mapped[int] = mapped_column(default=0)
    """Trials that count against `max_trials`."""
    spent: Mapped[float] = mapped_column(default=0.0)

    revision: Mapped[int] = mapped_column(default=0)
    """Rises with every change to the engine's inputs."""
    own_revision: Mapped[int] = mapped_column(default=0)
    """The same without relatives' changes, so that two experiments that name each other come to rest."""
    relatives_seen: Mapped[str] = mapped_column(default="")
    """The relatives' own revisions that `revision` takes in."""
    model_revision: Mapped[int] = mapped_column(default=-1)
    model_observations: Mapped[int] = mapped_column(default=0)
    signal: Mapped[int] = mapped_column(default=0)
    """Rises when waiting asks should look again. Other replicas poll it."""

    due_since: Mapped[float | None] = mapped_column(index=True)
    round_free_at: Mapped[float] = mapped_column(default=0.0)
    """No round starts before then: one is running, or the last one failed."""
    round_fence: Mapped[int] = mapped_column(default=0)
    round_failures: Mapped[int] = mapped_column(default=0)
    round_error: Mapped[str | None]

    @property
    def definition(self) -> Definition:
        return parse_definition(self.definition_json)


class RetiredNameRow(Base):
    """Where trial ids go on when a deleted experiment's name is used again."""

    __tablename__ = "retired_names"

    name: Mapped[str] = mapped_column(primary_key=True)
    uid: Mapped[str]
    """Of the last experiment with this name, which may be imported again with the ids that it had."""
    next_trial_id: Mapped[int]


class DefinitionRow(Base):
    """Every definition that an experiment has had, the current one included."""

    __tablename__ = "definitions"

    experiment_id: Mapped[int] = _experiment_id(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    definition_json: Mapped[str]
    created_at: Mapped[float]


class RelationRow(Base):
    __tablename__ = "relations"

    experiment_id: Mapped[int] = _experiment_id(primary_key=True)
    relative_id: Mapped[int] = _experiment_id(primary_key=True, index=True)


class ModelRow(Base):
    __tablename__ = "models"

    experiment_id: Mapped[int] = _experiment_id(primary_key=True)
    state: Mapped[dict[str, Any]] = mapped_column(Json)
    summary: Mapped[dict[str, Any] | None] = mapped_column(Json)
    fitted_at: Mapped[float]


class Offer:
    """What a suggestion hands on to the trial that it becomes."""

    parameters: Mapped[Point] = mapped_column(Json)
    point_key: Mapped[str]
    source: Mapped[str]
    fallback_reason: Mapped[str | None]
    observations_seen: Mapped[int | None]
    predictions: Mapped[dict[str, Any] | None] = mapped_column(Json)
    forecast: Mapped[dict[str, Any] | None] = mapped_column(Json)
    expected_cost: Mapped[float | None]
    retry_of: Mapped[int | None]
    retries: Mapped[int] = mapped_column(default=0)
    """How often this point had been abandoned before."""
    user_metadata: Mapped[dict[str, Any]] = mapped_column(Json, default=dict)


class TrialRow(Offer, Base):
    __tablename__ = "trials"
    __table_args__ = (
        Index(None, "experiment_id", "state", "id"),
        Index(None, "experiment_id", "point_key"),
        Index(None, "experiment_id", "score"),
        Index(None, "lease_expires_at"),
    )

    experiment_id: Mapped[int] = _experiment_id(primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True)
    state: Mapped[str]
    values: Mapped[dict[str, float] | None] = mapped_column("told_values", Json)
    sem: Mapped[dict[str, float] | None] = mapped_column(Json)
    cost: Mapped[float | None]
    zero: Mapped[bool]
    reason: Mapped[str | None]
    worker: Mapped[str | None]
    stale: Mapped[bool]
    suggested_parameters: Mapped[Point | None] = mapped_column(Json)
    last_report: Mapped[dict[str, Any] | None] = mapped_column(Json)
    corrections: Mapped[list[dict[str, Any]]] = mapped_column(Json)
    definition_version: Mapped[int]
    revision: Mapped[int | None]
    """The experiment's revision when the trial ended."""
    score: Mapped[float | None]
    """The first objective, signed so that less is better. Null unless the trial can be the best."""
    feasible: Mapped[bool | None]
    lease_seconds: Mapped[float | None]
    lease_expires_at: Mapped[float | None]
    resumable: Mapped[bool]
    """Its lease ran out, and nobody has taken its point since."""
    created_at: Mapped[float]
    finished_at: Mapped[float | None]


class ReportRow(Base):
    __tablename__ = "reports"
    __table_args__ = (
        ForeignKeyConstraint(["experiment_id", "trial_id"], ["trials.experiment_id", "trials.id"], ondelete="CASCADE"),
        Index(None, "experiment_id", "step"),
    )

    experiment_id: Mapped[int] = mapped_column(Id, primary_key=True)
    trial_id: Mapped[int] = mapped_column(primary_key=True)
    step: Mapped[int] = mapped_column(primary_key=True)
    values: Mapped[dict[str, float]] = mapped_column("told_values", Json)
    value: Mapped[float | None]
    """The first objective, for the stopping rules."""


class DemandRow(Base):
    """An ask that is waiting, on any replica."""

    __tablename__ = "demands"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[Serial]
    experiment_id: Mapped[int] = _experiment_id(index=True)
    count: Mapped[int]
    fixed: Mapped[Point] = mapped_column(Json)
    revision: Mapped[int]
    """The oldest model that may serve it."""
    short: Mapped[bool] = mapped_column(default=False)
    """The engine has no more points for it."""
    expires_at: Mapped[float]


class SuggestionRow(Offer, Base):
    """A point that is ready for an ask."""

    __tablename__ = "suggestions"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[Serial]
    experiment_id: Mapped[int] = _experiment_id(index=True)
    revision: Mapped[int | None]
    """Of the model behind it. Null for a queued point or a retry, which go first and are never replaced."""
    tailored: Mapped[bool] = mapped_column(default=False)
    """Made for one ask's `fixed` values, and no use to others."""
    demand_id: Mapped[int | None] = mapped_column(Id, ForeignKey("demands.id", ondelete="SET NULL"), index=True)
    """The waiting ask that it is held for."""
