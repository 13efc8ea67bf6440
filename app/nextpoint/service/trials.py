"""Reading trials, and queueing points to run next."""

from nextpoint.errors import NotFound
from nextpoint.service import ledger, paging, reserve
from nextpoint.spec.points import checked_point, point_key
from nextpoint.spec.trials import Enqueue, Outside, Queue, Queued, Trial, TrialPage, TrialState
from nextpoint.store import experiments
from nextpoint.store.database import Transaction
from nextpoint.store.tables import SuggestionRow, TrialRow


def read(tx: Transaction, name: str, trial_id: int) -> Trial:
    return Trial.model_validate(experiments.get_trial(tx, experiments.get(tx, name), trial_id))


def list_page(tx: Transaction, name: str, states: list[TrialState], page: paging.PageRequest) -> TrialPage:
    query = experiments.trials(experiments.get(tx, name))
    rows, cursor = paging.fetch(tx, query.where(TrialRow.state.in_(states)) if states else query, TrialRow.id, page)
    return TrialPage(trials=[Trial.model_validate(row) for row in rows], next=cursor)


def enqueue(tx: Transaction, name: str, body: Enqueue, outside: Outside) -> Queue:
    experiment = experiments.get(tx, name, lock=True)
    points = [
        checked_point(experiment.definition, point, ("points", index), keep_outside=outside == "keep")
        for index, point in enumerate(body.points)
    ]
    shared = {"experiment_id": experiment.id, "source": "queued", "user_metadata": body.metadata}
    rows = [SuggestionRow(parameters=point, point_key=point_key(point), **shared) for point in points]
    reserve.withdraw(tx, experiment, {row.point_key for row in rows})
    tx.add_all(rows)
    tx.flush()
    experiment.exhausted = False
    ledger.revise(tx, experiment)
    ledger.signal(tx, experiment)
    return Queue(queue=[_queued(row) for row in rows])


def list_queue(tx: Transaction, name: str, page: paging.PageRequest) -> Queue:
    query = reserve.suggestions(experiments.get(tx, name)).where(SuggestionRow.revision.is_(None))
    rows, cursor = paging.fetch(tx, query, SuggestionRow.id, page)
    return Queue(queue=[_queued(row) for row in rows], next=cursor)


def dequeue(tx: Transaction, name: str, queued_id: int) -> None:
    experiment = experiments.get(tx, name, lock=True)
    row = tx.get(SuggestionRow, queued_id)
    if row is None or row.experiment_id != experiment.id or row.revision is not None:
        raise NotFound(f"The queue of {name!r} has no point {queued_id}; a worker may have taken it.")
    reserve.remove(tx, experiment, row)
    ledger.revise(tx, experiment)


def _queued(row: SuggestionRow) -> Queued:
    return Queued(id=row.id, parameters=row.parameters, retry_of=row.retry_of)
