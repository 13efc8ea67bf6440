"""The experiments that one learns from."""

from collections.abc import Collection

from sqlalchemy import delete

from nextpoint.errors import Invalid
from nextpoint.service.access import Caller
from nextpoint.service.lifecycle import ledger
from nextpoint.spec.fidelity_rules import why_unfit
from nextpoint.store import experiments
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow, RelationRow


def link(tx: Transaction, experiment: ExperimentRow, caller: Caller, before: Collection[str]) -> None:
    """Binds newly named relatives by identity, so that a later experiment of the same name is never taken for one."""
    definition = experiment.definition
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
