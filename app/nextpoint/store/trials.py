"""An experiment's trials."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, Text, bindparam, cast, select

from nextpoint.errors import NotFound
from nextpoint.spec.base import Point
from nextpoint.store.database import Transaction
from nextpoint.store.tables import EXPERIMENTS, TRIALS, ExperimentRow, TrialRow

c = TRIALS.c
# An import under way has rows from `next_trial_id` on. The sum keeps the planner from choosing an index by this.
_ITS_OWN = (c.experiment_id == bindparam("experiment")) & (c.id + 0 < bindparam("end"))
_BY_ID = TRIALS.select.where(_ITS_OWN, c.id == bindparam("id"))
_BY_IDS = TRIALS.select.where(_ITS_OWN, c.id.in_(bindparam("ids")))
_BEST = TRIALS.select.where(_ITS_OWN, c.score.is_not(None)).order_by(c.score, c.id).limit(1)
_WITH_KEYS = select(c.id, c.point_key, c.state).where(_ITS_OWN, c.point_key.in_(bindparam("keys")))
_POINTS = select(c.parameters).where(_ITS_OWN, c.id >= bindparam("first"), c.state != "discarded").order_by(c.id)
_FIRST_POINTS = _POINTS.limit(bindparam("most"))
_LEASED = select(c.parameters).where(_ITS_OWN, c.state == "running", c.lease_expires_at.is_not(None))
_ONE_LEASED = _LEASED.limit(1)
# Through the index on leases, which holds few that have run out, and not through an experiment's running trials.
_LAPSED = select(c.experiment_id, c.id).where(c.lease_expires_at <= bindparam("now"))
_WITH_LAPSED = select(EXPERIMENTS.c.name).where(EXPERIMENTS.c.id.in_(_LAPSED.with_only_columns(c.experiment_id)))
_AS_TEXT = [
    cast(column, Text)
    for column in (c.parameters, c.told_values, c.sem, c.forecast, c.last_report, c.censored, c.curve)
]
_CHANGED = select(c.id, c.state, c.revision, c.zero, *_AS_TEXT, c.cost, c.source, c.created_at, c.finished_at).where(
    _ITS_OWN, c.changed > bindparam("since")
)
_CURVES = select(c.id, c.state, c.feasible, c.parameters, c.told_values, c.curve).where(
    _ITS_OWN, c.curve.is_not(None), c.state != "discarded"
)
_LATEST_CURVES = _CURVES.order_by(c.id.desc()).limit(bindparam("most"))
_BEST_CURVES = _CURVES.where(c.score.is_not(None)).order_by(c.score, c.id).limit(bindparam("most"))


def _own(experiment: ExperimentRow) -> dict[str, Any]:
    return {"experiment": experiment.id, "end": experiment.next_trial_id}


def of(experiment: ExperimentRow) -> Select[Any]:
    """The start of a query for reading."""
    return TRIALS.select.where(c.experiment_id == experiment.id, c.id + 0 < experiment.next_trial_id)


def get(tx: Transaction, experiment: ExperimentRow, trial_id: int) -> TrialRow:
    held = tx.held(TRIALS)
    key = experiment.id, trial_id
    if key not in held.by_key and len(tx.expected_trials) > 1:
        held.load(_BY_IDS, _own(experiment) | {"ids": tx.expected_trials})
        tx.expected_trials = []
    if key not in held.by_key and not held.load(_BY_ID, _own(experiment) | {"id": trial_id}):
        raise NotFound(f"Experiment {experiment.name!r} has no trial {trial_id}.")
    return held.by_key[key]


def add(tx: Transaction, trial: TrialRow) -> None:
    tx.held(TRIALS).add(trial)


def every(tx: Transaction, experiment: ExperimentRow) -> list[TrialRow]:
    return _to_change(tx, experiment)


def unpriced(tx: Transaction, experiment: ExperimentRow) -> list[TrialRow]:
    return _to_change(tx, experiment, c.state == "running", c.expected_cost.is_(None))


def resumable(tx: Transaction, experiment: ExperimentRow, worker: str) -> list[TrialRow]:
    """The worker's running trials, then its expired ones that nobody has taken."""
    running = _to_change(tx, experiment, c.state == "running", c.worker == worker)
    return running + _to_change(tx, experiment, c.state == "abandoned", c.resumable, c.worker == worker)


def _to_change(tx: Transaction, experiment: ExperimentRow, *conditions: ColumnElement[bool]) -> list[TrialRow]:
    tx.flush()
    return tx.held(TRIALS).load(of(experiment).where(*conditions).order_by(c.id))


def lapsed(tx: Transaction, experiment: ExperimentRow) -> list[TrialRow]:
    """Those whose lease has run out. A transaction has one time, so it looks once."""
    rows = tx.kept("lapsed", lambda: tx.link.execute(_LAPSED, {"now": tx.now}).all())
    found = [get(tx, experiment, number) for owner, number in sorted(rows) if owner == experiment.id]
    return [trial for trial in found if trial.lease_expires_at and trial.lease_expires_at <= tx.now]


def experiments_with_lapsed(tx: Transaction) -> Sequence[str]:
    return tx.scalars(_WITH_LAPSED, {"now": tx.now}).all()


def leased_points(tx: Transaction, experiment: ExperimentRow, *, just_one: bool) -> Sequence[Point]:
    return tx.scalars(_ONE_LEASED if just_one else _LEASED, _own(experiment)).all()


def best(tx: Transaction, experiment: ExperimentRow) -> TrialRow | None:
    return next(iter(tx.fetch(TRIALS, _BEST, _own(experiment))), None)


def points(tx: Transaction, experiment: ExperimentRow, *, first_id: int = 0, most: int | None = None) -> list[Point]:
    """Those that count as tried."""
    asked = _own(experiment) | {"first": first_id}
    return list(tx.scalars(_POINTS, asked) if most is None else tx.scalars(_FIRST_POINTS, asked | {"most": most}))


def tried_keys(tx: Transaction, experiment: ExperimentRow, keys: Collection[str]) -> set[str]:
    """Those of the point keys that a trial has."""
    stored = tx.link.execute(_WITH_KEYS, _own(experiment) | {"keys": list(keys)}).all()
    held = tx.held(TRIALS).by_key
    found: list[Any] = [row for row in stored if (experiment.id, row.id) not in held]
    found += [row for row in held.values() if row.point_key in keys and row.experiment_id == experiment.id]
    # Filtered here, so that the planner is not tempted by the index on state.
    return {row.point_key for row in found if row.state != "discarded"}


def any_corrected(tx: Transaction, experiment: ExperimentRow, *, since: ExperimentRow) -> bool:
    """Whether a trial that had ended when the experiment's row read `since` has changed."""
    corrected = of(experiment).where(c.changed > since.changes, c.revision <= since.revision)
    return bool(tx.scalar(select(corrected.exists())))


def with_curves(tx: Transaction, experiment: ExperimentRow, *, latest: int, best: int) -> list[Any]:
    """So many of the latest and of the best trials that have reported."""
    asked = (_LATEST_CURVES, latest), (_BEST_CURVES, best)
    found = (row for query, most in asked for row in tx.execute(query, _own(experiment) | {"most": most}))
    return list({row.id: row for row in found}.values())


def changed_since(tx: Transaction, experiment: ExperimentRow, since: int) -> Sequence[Any]:
    """What the engine sees of them. JSON stays text, for the process that needs it to parse."""
    return tx.execute(_CHANGED, _own(experiment) | {"since": since}).all()
