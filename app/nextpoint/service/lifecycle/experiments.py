"""Creating, reading and deleting experiments."""

import secrets
import uuid
from collections.abc import Collection
from typing import Any, TypeVar

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from nextpoint.errors import Conflict, Fault, pointer
from nextpoint.service import paging
from nextpoint.service.access import Caller
from nextpoint.service.lifecycle import budget, ledger, relatives
from nextpoint.service.scopes import Scope
from nextpoint.service.workers import queueing
from nextpoint.spec import limits
from nextpoint.spec.combinations import check_combination
from nextpoint.spec.definition import Definition
from nextpoint.spec.experiments import Counts, Experiment, ExperimentPage, NewExperiment
from nextpoint.spec.libraries import without_descriptors
from nextpoint.spec.parameters import CategoricalParameter, identity, shown
from nextpoint.store import experiments, libraries, trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import EXPERIMENTS, ExperimentRow, RetiredNameRow

View = TypeVar("View", bound=Experiment)


def check_workable(definition: Definition) -> None:
    """Refuses what no search could serve. It may take a moment, so it runs outside any transaction."""
    check_combination(definition)
    if definition.has_rules:
        from nextpoint.space import check_satisfiable

        check_satisfiable(definition)


def create_or_get(tx: Transaction, definition: Definition, caller: Caller) -> Experiment:
    experiments.lock_name(tx, definition.name)
    if existing := experiments.find(tx, definition.name, lock=True):
        _check_same(tx, existing, definition, caller.scope)
        return view(tx, existing, Experiment, caller.scope)
    experiment = insert(tx, definition, caller)
    queueing.add_start(tx, experiment)
    return view(tx, experiment, NewExperiment, caller.scope)


def insert(
    tx: Transaction, definition: Definition, caller: Caller, may_be_absent: Collection[str] = ()
) -> ExperimentRow:
    """The caller holds the lock on the name, and has found it free. `may_be_absent` names relatives."""
    if definition.seed is None:
        definition = definition.changed(seed=secrets.randbelow(2**31))
    retired = tx.get(RetiredNameRow, definition.name)
    experiment = ExperimentRow(
        uid=uuid.uuid4().hex,
        name=definition.name,
        definition_json=libraries.as_text(definition),
        next_trial_id=retired.next_trial_id if retired else 0,
        created_at=tx.now,
        updated_at=tx.now,
    )
    experiments.add(tx, experiment)
    experiments.record_definition(tx, experiment, 0, definition)
    relatives.link(tx, experiment, caller, before=may_be_absent)
    ledger.mark_due(tx, experiment)
    return experiment


def _check_same(tx: Transaction, experiment: ExperimentRow, sent: Definition, scope: Scope) -> None:
    def differences(stored: Definition) -> list[Fault]:
        return _differences(relatives.shown_definition(sent, scope), relatives.shown_definition(stored, scope), ())

    if all(map(differences, experiments.definitions(tx, experiment))):
        faults = differences(experiment.definition)
        named = "; ".join(f"{fault.pointer} {fault.detail}" for fault in faults[:5])
        way_out = "Choose another name, or change the experiment with PATCH."
        raise Conflict(f"Experiment {sent.name!r} exists with another definition: {named}. {way_out}", faults[:100])


def _differences(sent: Any, stored: Any, path: tuple[str | int, ...]) -> list[Fault]:
    if isinstance(sent, BaseModel) and type(sent) is type(stored):
        # A parameter is described whole: one sent without `log` is not the log parameter that is stored.
        names = (
            list(type(sent).model_fields) if path[:1] == ("parameters",) else sorted(sent.model_fields_set - {"tags"})
        )
        both: list[Any] = [sent, stored]
        if isinstance(sent, CategoricalParameter) and max(each.size for each in both) > limits.CHOICES:
            if len({each.digest for each in both}) > 1:
                return [Fault(pointer(*path), "has other values or descriptors there")]
            names = [name for name in names if name not in ("values", "descriptors")]
        pairs: list[tuple[Any, Any, Any]] = [(name, getattr(sent, name), getattr(stored, name)) for name in names]
    elif isinstance(sent, list) and isinstance(stored, list) and len(sent) == len(stored):
        if path == ("parameters",):  # Their order means nothing.
            order = {parameter.name: index for index, parameter in enumerate(sent)}
            stored = sorted(stored, key=lambda parameter: order.get(parameter.name, len(order)))
        pairs = list(zip(range(len(sent)), sent, stored, strict=True))
    elif identity(sent) == identity(stored) or (path == ("seed",) and sent is None):
        return []
    else:
        return [Fault(pointer(*path), f"is {_brief(stored)} there and {_brief(sent)} here")]
    return [fault for name, mine, theirs in pairs for fault in _differences(mine, theirs, (*path, name))]


def _brief(value: Any) -> str:
    if isinstance(value, list) and value and hasattr(value[0], "name"):
        value = [each.name for each in value]
    return shown(to_jsonable_python(value, exclude_none=True, fallback=list))[:200]


def read(tx: Transaction, name: str, scope: Scope) -> Experiment:
    return view(tx, experiments.get(tx, name), Experiment, scope)


def list_page(tx: Transaction, caller: Caller, page: paging.PageRequest, tags: Collection[str]) -> ExperimentPage:
    query = EXPERIMENTS.select.where(caller.reached_experiments(tx), *(experiments.has_tag(tx, tag) for tag in tags))
    rows, cursor = paging.fetch(tx, query, EXPERIMENTS.c.name, page, EXPERIMENTS)
    return ExperimentPage(experiments=[view(tx, row, Experiment, caller.scope) for row in rows], next=cursor)


def remove(tx: Transaction, name: str) -> None:
    experiments.lock_name(tx, name)
    experiment = experiments.get(tx, name, lock=True)
    tx.merge(RetiredNameRow(name=name, uid=experiment.uid, next_trial_id=experiment.next_trial_id))
    tx.changed[name] = experiment.signal + 1
    experiments.delete(tx, experiment)


def view(tx: Transaction, experiment: ExperimentRow, kind: type[View], scope: Scope) -> View:
    best = trials.best(tx, experiment)
    done = budget.done(experiment)
    finished = done and not experiment.counts.get("running")
    progress = {
        "uid": experiment.uid,
        "state": "done" if finished else "paused" if experiment.paused else "active",
        "paused": experiment.paused,
        "done": done,
        "counts": dict.fromkeys(Counts.model_fields, 0) | experiment.counts,
        "cost_spent": max(experiment.spent, 0.0),
        "best_values": best.values if best else None,
        "advice": experiment.advice,
        "created_at": experiment.created_at,
        "updated_at": experiment.updated_at,
    }
    return kind.model_validate(
        dict(without_descriptors(relatives.shown_definition(experiment.definition, scope))) | progress
    )
