"""Reading an experiment as the engine sees it."""

from collections.abc import Sequence
from typing import Any

from nextpoint.compute.histories import NOTHING, Changes, Histories, Outline, Seen
from nextpoint.service.lifecycle import ledger
from nextpoint.spec.work import Snapshot, relatives_in
from nextpoint.store import experiments, trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow

# More changes than this are not read while the experiment is locked.
FEW_CHANGES = 2_000


def read(tx: Transaction, experiment: ExperimentRow, device: str, *, up_to: int) -> Snapshot:
    """Trials that ended after that revision are still pending. Of relatives that were found, it has those in use."""
    snapshot, relatives = without_trials(tx, experiment, device), experiments.relatives(tx, experiment)
    if experiment.discovery:
        used = relatives_in(snapshot.state)
        relatives = [each for each in relatives if each.name in used]
    outline = Outline(snapshot, up_to, experiment.next_trial_id)
    filled = Histories().fill(outline, changes(tx, [experiment, *relatives], {}))
    assert filled
    return filled


def without_trials(tx: Transaction, experiment: ExperimentRow, device: str) -> Snapshot:
    model = experiments.model(tx, experiment)
    return Snapshot(experiment.definition, state=model.state if model else {}, spent=experiment.spent, device=device)


def are_few(sources: Sequence[ExperimentRow], seen: Seen) -> bool:
    lasts = [(each, seen.get(_identity(each))) for each in sources]
    return (
        sum(sum(each.counts.values()) if last is None else each.changes - last for each, last in lasts) <= FEW_CHANGES
    )


def changes(tx: Transaction, sources: Sequence[ExperimentRow], seen: Seen) -> list[Changes]:
    """What a process that has seen so much lacks of these experiments' trials."""
    found = []
    for each in sources:
        since = seen.get(_identity(each), NOTHING)
        is_new = since != each.changes
        rows = trials.changed_since(tx, each, since) if is_new else []
        stored: list[Any] = [(*row[:-4], None if row[1] == "running" else ledger.cost_from(*row[-4:])) for row in rows]
        found.append(
            Changes(_identity(each), since, each.changes, each.counts, stored, each.definition if is_new else None)
        )
    return found


def changes_by_now(tx: Transaction, sources: Sequence[ExperimentRow], seen: Seen) -> list[Changes]:
    """The same for rows from an earlier transaction. One that has been deleted since has no trials."""
    found = [experiments.find(tx, each.name) for each in sources]
    now = [new if new and new.id == old.id else old for old, new in zip(sources, found, strict=True)]
    return changes(tx, now, seen)


def _identity(experiment: ExperimentRow) -> str:
    # One that is deleted and imported again keeps its uid, and ids are only unique within a database.
    return f"{experiment.uid} {experiment.id}"
