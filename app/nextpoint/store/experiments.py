"""Experiments and their models. What every request runs is built once, since that costs more than running it."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from pydantic_core import to_json
from sqlalchemy import ColumnElement, bindparam, cast, func, or_, select, update
from sqlalchemy.dialects.postgresql import JSONB

from nextpoint.errors import NotFound
from nextpoint.spec.definition import Definition
from nextpoint.store import libraries
from nextpoint.store.database import Transaction
from nextpoint.store.tables import EXPERIMENTS, MODELS, TRIALS, DefinitionRow, ExperimentRow, ModelRow, RelationRow

_c = EXPERIMENTS.c
_BY_NAME = EXPERIMENTS.select.where(_c.name == bindparam("name"))
# FOR NO KEY UPDATE, which unlike FOR UPDATE lets others insert rows that refer to this one.
_LOCKED_BY_NAME = _BY_NAME.with_for_update(key_share=True)
_DUE = select(_c.name).where(_c.due_since.is_not(None), _c.round_free_at <= bindparam("now")).order_by(_c.due_since)
_SIGNALS = select(_c.name, _c.signal).where(_c.name.in_(bindparam("names")))
_DEFINITIONS = (
    select(DefinitionRow.definition_json)
    .where(DefinitionRow.experiment_id == bindparam("experiment"))
    .order_by(DefinitionRow.version)
)
_MODEL = MODELS.select.where(MODELS.c.experiment_id == bindparam("experiment"))


def lock_name(tx: Transaction, name: str) -> None:
    """Comes before the row's lock, and holds whether or not the experiment exists."""
    tx.lock_key(f"experiment {name}")


def find(tx: Transaction, name: str, *, lock: bool = False) -> ExperimentRow | None:
    """Only a locked one may be changed."""
    held = tx.held(EXPERIMENTS)
    for experiment in held.by_key.values():
        if experiment.name == name:
            return experiment
    found = held.load(_LOCKED_BY_NAME, {"name": name}) if lock else tx.fetch(EXPERIMENTS, _BY_NAME, {"name": name})
    if lock and found and found[0].importing:
        _drop_unfinished_import(tx, found[0])
    return found[0] if found else None


def _drop_unfinished_import(tx: Transaction, experiment: ExperimentRow) -> None:
    unseen = TRIALS.c.experiment_id == experiment.id, TRIALS.c.id >= experiment.next_trial_id
    tx.link.execute(TRIALS.table.delete().where(*unseen))
    experiment.importing = None


def get(tx: Transaction, name: str, *, lock: bool = False) -> ExperimentRow:
    experiment = find(tx, name, lock=lock)
    if experiment is None:
        raise NotFound(f"There is no experiment {name!r}. POST /v1/experiments creates one.")
    return experiment


def add(tx: Transaction, experiment: ExperimentRow) -> None:
    tx.held(EXPERIMENTS).add_numbered([experiment])


def delete(tx: Transaction, experiment: ExperimentRow) -> None:
    """With all of its other rows."""
    tx.flush()
    tx.held(EXPERIMENTS).delete(experiment)
    tx.flush()


def has_uid(tx: Transaction, uid: str) -> bool:
    return tx.scalar(select(_c.id).where(_c.uid == uid)) is not None


def has_tag(tx: Transaction, tag: str) -> ColumnElement[bool]:
    if tx.is_postgres:
        return cast(_c.definition_json, JSONB).contains({"tags": [tag]})
    tags = func.json_each(_c.definition_json, "$.tags").table_valued("value")
    return select(tags.c.value).where(tags.c.value == tag).exists()


def amend_definition(tx: Transaction, experiment: ExperimentRow, text: str) -> None:
    """For a change that means nothing to the search, and so makes no new version."""
    experiment.definition_json = text
    current = DefinitionRow.experiment_id == experiment.id, DefinitionRow.version == experiment.definition_version
    tx.execute(update(DefinitionRow).where(*current).values(definition_json=text))


def relatives(tx: Transaction, experiment: ExperimentRow) -> Sequence[ExperimentRow]:
    if not experiment.definition.related:
        return []
    return tx.fetch(EXPERIMENTS, EXPERIMENTS.select.where(_is_related(experiment)).order_by(_c.name))


def revisions_of_relatives(tx: Transaction, experiment: ExperimentRow) -> Sequence[Any]:
    """Each one's id and own revision."""
    if not experiment.definition.related:
        return []
    return tx.execute(select(_c.id, _c.own_revision).where(_is_related(experiment)).order_by(_c.name)).all()


def _is_related(experiment: ExperimentRow) -> ColumnElement[bool]:
    # Those that were found have no rows of their own, which would lock each one against its deletion.
    named = select(RelationRow.relative_id).where(RelationRow.experiment_id == experiment.id)
    return _c.id.in_(experiment.discovery["ids"] if experiment.discovery else named)


def summary(tx: Transaction, which: ColumnElement[bool]) -> str:
    """It changes when one of these experiments is created, redefined or deleted."""
    totals = select(func.count(), func.max(_c.id), func.sum(_c.definition_version)).where(which)
    return " ".join(map(str, tx.execute(totals).one()))


def mentioning(tx: Transaction, which: ColumnElement[bool], names: Collection[str], most: int) -> list[ExperimentRow]:
    """The newest that have a parameter, or an objective, of one of these names."""
    texts = (_c.definition_json.contains(f'"name":{to_json(name).decode()}', autoescape=True) for name in names)
    return tx.fetch(EXPERIMENTS, EXPERIMENTS.select.where(which, or_(*texts)).order_by(_c.id.desc()).limit(most))


def due(tx: Transaction) -> Sequence[str]:
    """Those that need a round and have none running, the longest-waiting first."""
    return tx.scalars(_DUE, {"now": tx.now}).all()


def signals(tx: Transaction, names: Collection[str]) -> dict[str, int]:
    return {row.name: row.signal for row in tx.execute(_SIGNALS, {"names": list(names)})}


def definitions(tx: Transaction, experiment: ExperimentRow) -> Iterator[Definition]:
    """The earliest first."""
    for text in tx.scalars(_DEFINITIONS, {"experiment": experiment.id}).all():
        yield libraries.parse_definition(libraries.loaded(tx.link, experiment.id, text))


def record_definition(tx: Transaction, experiment: ExperimentRow, version: int, definition: Definition) -> None:
    libraries.store(tx.link, experiment.id, definition)
    text = libraries.as_text(definition)
    tx.add(DefinitionRow(experiment_id=experiment.id, version=version, definition_json=text, created_at=tx.now))


def model(tx: Transaction, experiment: ExperimentRow) -> ModelRow | None:
    return next(iter(tx.fetch(MODELS, _MODEL, {"experiment": experiment.id})), None)


def store_model(tx: Transaction, row: ModelRow) -> None:
    cells = {"state": row.state, "summary": row.summary, "fitted_at": row.fitted_at}
    if not tx.link.execute(MODELS.update, cells | {"key_experiment_id": row.experiment_id}).rowcount:
        tx.link.execute(MODELS.insert, cells | {"experiment_id": row.experiment_id})
