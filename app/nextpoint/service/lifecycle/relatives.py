"""The experiments that one learns from, and how much of them a token is shown."""

from collections.abc import Collection

from sqlalchemy import delete

from nextpoint.errors import Invalid
from nextpoint.service.access import Caller
from nextpoint.service.lifecycle import ledger
from nextpoint.service.scopes import Scope
from nextpoint.spec import limits
from nextpoint.spec.definition import Definition
from nextpoint.spec.fidelity_rules import why_unfit
from nextpoint.spec.readings import ModelReport
from nextpoint.spec.work import relatives_in
from nextpoint.store import experiments
from nextpoint.store.database import Transaction
from nextpoint.store.tables import EXPERIMENTS, ExperimentRow, RelationRow


def link(tx: Transaction, experiment: ExperimentRow, caller: Caller, before: Collection[str]) -> None:
    """Binds newly named relatives by identity, so that a later experiment of the same name is never taken for one.

    Under `auto` it notes instead what the caller may read, which is where relatives are sought from now on.
    """
    definition, names = experiment.definition, experiment.definition.named_relatives
    # Even of one that is bound already, or success would show that it is.
    caller.scope.require(*names)
    experiment.discovery = None
    kept = {row.name: row.id for row in experiments.relatives(tx, experiment) if row.name in names}
    for index, name in enumerate(names):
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
    if definition.related == "auto":
        experiment.discovery = {"scope": [caller.experiment] if caller.experiment else list(caller.scope.patterns)}
        _discover(tx, experiment)
    _catch_up(tx, experiment)


def follow(tx: Transaction, experiment: ExperimentRow) -> None:
    """Makes a round due if a relative has come, changed or gone. The reader does this, so no tell locks two."""

    def look() -> None:
        _discover(tx, experiment)
        _catch_up(tx, experiment)

    # Asks that share a commit would all see the same.
    tx.kept(("relatives", experiment.id), look)


def _discover(tx: Transaction, experiment: ExperimentRow) -> None:
    if not (last := experiment.discovery):
        return
    others = Scope(tuple(last["scope"])).condition(tx, EXPERIMENTS.c.name) & (EXPERIMENTS.c.id != experiment.id)
    if (summary := experiments.summary(tx, others)) != last.get("summary"):
        rows = experiments.mentioning(tx, others, experiment.definition.by_name, limits.AUTO_RELATIVES)
        ids = [row.id for row in rows if not why_unfit(experiment.definition, row.definition)]
        experiment.discovery = last | {"summary": summary, "ids": ids}


def _catch_up(tx: Transaction, experiment: ExperimentRow) -> None:
    # One that was found, and has had no result, changes nothing.
    revisions = [
        row for row in experiments.revisions_of_relatives(tx, experiment) if row[1] or not experiment.discovery
    ]
    seen = " ".join(f"{number}:{revision}" for number, revision in revisions)
    if seen != experiment.relatives_seen:
        experiment.relatives_seen = seen
        experiment.revision += 1
        ledger.mark_due(tx, experiment)


def shown_definition(definition: Definition, scope: Scope) -> Definition:
    """Without the relatives outside the scope, which a wider token has named."""
    if scope.covers_all(definition.named_relatives):
        return definition
    return definition.model_copy(update={"related": list(filter(scope.covers, definition.named_relatives))})


def may_show_state(tx: Transaction, name: str, scope: Scope) -> bool:
    """The engine's state names relatives and is fitted to them, also for a while to one that has been taken out."""
    experiment = experiments.get(tx, name)
    names = [name for each in experiments.definitions(tx, experiment) for name in each.named_relatives]
    model = experiments.model(tx, experiment)
    return scope.covers_all([*names, *(relatives_in(model.state) if model else ())])


def shown_model(report: ModelReport, scope: Scope) -> ModelReport:
    """Hyperparameters are fitted to every relative at once, so they go when one of them does."""
    if scope.covers_all(report.related):
        return report
    shown = {
        field: {name: number for name, number in getattr(report, field).items() if scope.covers(name)}
        for field in ("related", "related_weights")
    }
    return report.model_copy(update=shown | {"hyperparameters": {}})
