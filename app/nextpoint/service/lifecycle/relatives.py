"""The experiments that one learns from, and how much of them a token is shown."""

from collections.abc import Collection

from sqlalchemy import delete

from nextpoint.errors import Invalid
from nextpoint.service.access import Caller
from nextpoint.service.lifecycle import ledger
from nextpoint.service.scopes import Scope
from nextpoint.spec.definition import Definition
from nextpoint.spec.fidelity_rules import why_unfit
from nextpoint.spec.readings import ModelReport
from nextpoint.store import experiments
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow, RelationRow


def link(tx: Transaction, experiment: ExperimentRow, caller: Caller, before: Collection[str]) -> None:
    """Binds newly named relatives by identity, so that a later experiment of the same name is never taken for one."""
    definition = experiment.definition
    # Even of one that is bound already, or success would show that it is.
    caller.scope.require(*definition.related)
    kept = {row.name: row.id for row in experiments.relatives(tx, experiment) if row.name in definition.related}
    for index, name in enumerate(definition.related):
        if name in kept:
            continue
        caller.require("read", name)
        relative = experiments.find(tx, name)
        if relative is None:
            if name in before:
                continue
            detail = f"there is no experiment {name!r}; create it first, or add `related` by PATCH once it exists"
            raise Invalid.at("related", index, detail=detail)
        if reason := why_unfit(definition, relative.definition):
            raise Invalid.at("related", index, detail=reason)
        kept[name] = relative.id
    tx.execute(delete(RelationRow).where(RelationRow.experiment_id == experiment.id))
    tx.add_all(RelationRow(experiment_id=experiment.id, relative_id=relative_id) for relative_id in kept.values())
    follow(tx, experiment)


def follow(tx: Transaction, experiment: ExperimentRow) -> None:
    """Makes a round due if a relative has changed or gone. The reader does this, so no tell locks two experiments."""
    seen = " ".join(f"{row.id}:{row.own_revision}" for row in experiments.relatives(tx, experiment))
    if seen != experiment.relatives_seen:
        experiment.relatives_seen = seen
        experiment.revision += 1
        ledger.mark_due(tx, experiment)


def shown_definition(definition: Definition, scope: Scope) -> Definition:
    """Without the relatives outside the scope, which a wider token has named."""
    if scope.covers_all(definition.related):
        return definition
    return definition.model_copy(update={"related": list(filter(scope.covers, definition.related))})


def may_show_state(tx: Transaction, name: str, scope: Scope) -> bool:
    """The engine's state holds fits of the relatives, also for a while of one that has been taken out."""
    return all(scope.covers_all(each.related) for each in experiments.definitions(tx, experiments.get(tx, name)))


def shown_model(report: ModelReport, scope: Scope) -> ModelReport:
    """Hyperparameters are fitted to every relative at once, so they go when one of them does."""
    if scope.covers_all(report.related):
        return report
    related = {name: weight for name, weight in report.related.items() if scope.covers(name)}
    return report.model_copy(update={"related": related, "hyperparameters": {}})
