"""Finding experiments and their trials."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Select, bindparam, select

from nextpoint.errors import NotFound
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow, RelationRow, TrialRow

# What every ask or tell runs is built once, since building a statement costs more than running it.
_BY_NAME = select(ExperimentRow).where(ExperimentRow.name == bindparam("name"))
# FOR NO KEY UPDATE, which unlike FOR UPDATE lets others insert rows that refer to this one.
_LOCKED_BY_NAME = _BY_NAME.with_for_update(key_share=True)
_TRIAL = select(TrialRow).where(TrialRow.experiment_id == bindparam("experiment"), TrialRow.id == bindparam("id"))
_WITH_KEYS = select(TrialRow.point_key, TrialRow.state).where(
    TrialRow.experiment_id == bindparam("experiment"), TrialRow.point_key.in_(bindparam("keys"))
)


def find(tx: Transaction, name: str, *, lock: bool = False) -> ExperimentRow | None:
    return tx.scalar(_LOCKED_BY_NAME if lock else _BY_NAME, {"name": name})


def get(tx: Transaction, name: str, *, lock: bool = False) -> ExperimentRow:
    experiment = find(tx, name, lock=lock)
    if experiment is None:
        raise NotFound(f"There is no experiment {name!r}. POST /v1/experiments creates one.")
    return experiment


def relatives(tx: Transaction, experiment: ExperimentRow) -> Sequence[ExperimentRow]:
    if not experiment.definition.related:
        return []
    ids = select(RelationRow.relative_id).where(RelationRow.experiment_id == experiment.id)
    return tx.scalars(select(ExperimentRow).where(ExperimentRow.id.in_(ids)).order_by(ExperimentRow.name)).all()


def trials(experiment: ExperimentRow) -> Select[TrialRow]:
    return select(TrialRow).where(TrialRow.experiment_id == experiment.id)


def get_trial(tx: Transaction, experiment: ExperimentRow, trial_id: int) -> TrialRow:
    trial = tx.scalar(_TRIAL, {"experiment": experiment.id, "id": trial_id})
    if trial is None:
        raise NotFound(f"Experiment {experiment.name!r} has no trial {trial_id}.")
    return trial


def best_trial(tx: Transaction, experiment: ExperimentRow) -> TrialRow | None:
    return tx.scalar(
        trials(experiment).where(TrialRow.score.is_not(None)).order_by(TrialRow.score, TrialRow.id).limit(1)
    )


def tried_keys(tx: Transaction, experiment: ExperimentRow, keys: Iterable[str]) -> set[str]:
    """Those of the point keys that a trial has."""
    # Filtered here, so that the planner is not tempted by the index on state.
    rows = tx.execute(_WITH_KEYS, {"experiment": experiment.id, "keys": list(keys)})
    return {key for key, state in rows if state != "discarded"}
