"""The tables of experiments and their trials. An experiment's row lock guards all of its other rows."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, ForeignKey, ForeignKeyConstraint, Index, Text
from sqlalchemy.orm import Mapped, mapped_column

from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition
from nextpoint.store.base import NEVER_REUSE_IDS, Base, Id, Json
from nextpoint.store.libraries import loaded, parse_definition
from nextpoint.store.rows import Rows

UNNUMBERED = -1
"""The id of a row that has not been stored yet."""


def _of_experiment() -> ForeignKey:
    return ForeignKey("experiments.id", ondelete="CASCADE")


def _experiment_id(**options: Any) -> Column[int]:
    return Column("experiment_id", Id, _of_experiment(), nullable=False, **options)


def _serial() -> Column[int]:
    return Column("id", Id, primary_key=True)


def _counter(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


@dataclass(slots=True, eq=False)
class ExperimentRow:
    uid: str
    name: str
    definition_json: str
    created_at: float
    updated_at: float
    id: int = UNNUMBERED
    definition_version: int = 0
    paused: bool = False
    exhausted: bool = False
    converged: bool = False
    advice: dict[str, Any] | None = None

    # Kept in step with the trials, so that no request has to count them.
    next_trial_id: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    asked: int = 0
    """Trials that count against `max_trials`."""
    spent: float = 0.0
    importing: str | None = None
    """Marks an import whose trials lie, unseen, from `next_trial_id` on."""
    changes: int = 0
    """Rises with every change to a trial that the engine can see."""

    revision: int = 0
    """Rises with every change to the engine's inputs that calls for a new model."""
    own_revision: int = 0
    """The same without relatives' changes, so that two experiments that name each other come to rest."""
    relatives_seen: str = ""
    """The relatives' own revisions that `revision` takes in."""
    discovery: dict[str, Any] | None = None
    """For `related: "auto"`: the `scope` to look in, a `summary` of what it held, and the `ids` that were found."""
    model_revision: int = -1
    model_observations: int = 0
    signal: int = 0
    """Rises when waiting asks should look again. Other replicas poll it."""

    due_since: float | None = None
    round_free_at: float = 0.0
    """No round starts before then: one is running, or the last one failed."""
    round_fence: int = 0
    round_failures: int = 0
    round_error: str | None = None

    @property
    def definition(self) -> Definition:
        return parse_definition(self.definition_json)


def _load_libraries(connection: Connection, row: ExperimentRow) -> None:
    row.definition_json = loaded(connection, row.id, row.definition_json)


EXPERIMENTS = Rows(
    ExperimentRow,
    "experiments",
    Index(None, "due_since"),
    columns={
        "id": _serial(),
        "uid": Column("uid", Text, nullable=False, unique=True),
        "name": Column("name", Text, nullable=False, unique=True),
        "changes": _counter("changes"),
    },
    complete=_load_libraries,
    **NEVER_REUSE_IDS,
)


@dataclass(slots=True, eq=False)
class ModelRow:
    experiment_id: int
    state: dict[str, Any]
    summary: dict[str, Any] | None
    fitted_at: float


MODELS = Rows(ModelRow, "models", columns={"experiment_id": _experiment_id(primary_key=True)})


@dataclass(slots=True, eq=False)
class Offer:
    """What a suggestion hands on to the trial that it becomes."""

    experiment_id: int
    parameters: Point
    point_key: str
    source: str
    fallback_reason: str | None = None
    observations_seen: int | None = None
    predictions: dict[str, Any] | None = None
    forecast: dict[str, Any] | None = None
    rationale: dict[str, Any] | None = None
    expected_cost: float | None = None
    retry_of: int | None = None
    retries: int = 0
    """How often this point had been abandoned before."""
    user_metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class TrialRow(Offer):
    id: int = UNNUMBERED
    state: str = "running"
    values: dict[str, float] | None = None
    unmeasured: list[str] | None = None
    sem: dict[str, float] | None = None
    censored: dict[str, str] | None = None
    warnings: list[str] | None = None
    cost: float | None = None
    zero: bool = False
    reason: str | None = None
    worker: str | None = None
    stale: bool = False
    suggested_parameters: Point | None = None
    last_report: dict[str, Any] | None = None
    curve: list[list[float]] | None = None
    """Its reports, as `spec.curves.thinned` leaves them."""
    corrections: list[dict[str, Any]] = field(default_factory=list)
    definition_version: int = 0
    revision: int | None = None
    """The experiment's revision when the trial ended."""
    changed: int = 0
    """The experiment's `changes` at this trial's latest."""
    score: float | None = None
    """The first objective's loss, so less is better. Null unless the trial can be the best."""
    feasible: bool | None = None
    lease_seconds: float | None = None
    lease_expires_at: float | None = None
    resumable: bool = False
    """Its lease ran out, and nobody has taken its point since."""
    created_at: float = 0.0
    finished_at: float | None = None


TRIALS = Rows(
    TrialRow,
    "trials",
    Index(None, "experiment_id", "state", "id"),
    Index(None, "experiment_id", "point_key"),
    Index(None, "experiment_id", "score"),
    Index(None, "experiment_id", "changed"),
    Index(None, "lease_expires_at"),
    columns={
        "experiment_id": _experiment_id(primary_key=True),
        "id": Column("id", BigInteger, primary_key=True),
        "values": Column("told_values", Json),
        "changed": _counter("changed"),
    },
)


@dataclass(slots=True, eq=False)
class DemandRow:
    """An ask that is waiting, on any replica."""

    experiment_id: int
    count: int
    fixed: Point
    revision: int
    """The oldest model that may serve it."""
    expires_at: float
    id: int = UNNUMBERED
    short: bool = False
    """The engine has no more points for it."""
    shared: list[str] | None = None
    """The parameters that take one value for all of its points."""

    @property
    def is_tailored(self) -> bool:
        """Whether it needs suggestions of its own."""
        return bool(self.fixed or self.shared)


DEMANDS = Rows(
    DemandRow, "demands", columns={"id": _serial(), "experiment_id": _experiment_id(index=True)}, **NEVER_REUSE_IDS
)


@dataclass(slots=True, eq=False)
class SuggestionRow(Offer):
    """A point that is ready for an ask."""

    id: int = UNNUMBERED
    revision: int | None = None
    """Of the model behind it. Null for a queued point or a retry, which go first and are never replaced."""
    tailored: bool = False
    """Made for one ask's `fixed` values, and no use to others."""
    demand_id: int | None = None
    """The waiting ask that it is held for."""
    given: Point | None = None
    """Of a queued point that names only some parameters: those. The rest of `parameters` may yet change."""
    given_revision: int | None = None
    """Of the model that chose the rest. Null until one has."""


SUGGESTIONS = Rows(
    SuggestionRow,
    "suggestions",
    columns={
        "id": _serial(),
        "experiment_id": _experiment_id(index=True),
        "demand_id": Column("demand_id", Id, ForeignKey("demands.id", ondelete="SET NULL"), index=True),
    },
    **NEVER_REUSE_IDS,
)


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

    experiment_id: Mapped[int] = mapped_column(Id, _of_experiment(), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    definition_json: Mapped[str]
    created_at: Mapped[float]


class RelationRow(Base):
    __tablename__ = "relations"

    experiment_id: Mapped[int] = mapped_column(Id, _of_experiment(), primary_key=True)
    relative_id: Mapped[int] = mapped_column(Id, _of_experiment(), primary_key=True, index=True)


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
