"""Reading trials, and queueing points to run next."""

from nextpoint.errors import NotFound
from nextpoint.service import paging
from nextpoint.service.lifecycle import ledger
from nextpoint.service.suggestions import reserve
from nextpoint.service.workers import queueing
from nextpoint.spec.trials import Enqueue, Outside, Queue, Queued, Trial, TrialPage, TrialState
from nextpoint.store import experiments, trials
from nextpoint.store.database import Transaction
from nextpoint.store.reserve import queue_of
from nextpoint.store.tables import SUGGESTIONS, TRIALS, SuggestionRow


def read(tx: Transaction, name: str, trial_id: int) -> Trial:
    return Trial.model_validate(trials.get(tx, experiments.get(tx, name), trial_id))


def list_page(tx: Transaction, name: str, states: list[TrialState], page: paging.PageRequest) -> TrialPage:
    query = trials.of(experiments.get(tx, name))
    rows, cursor = paging.fetch(
        tx, query.where(trials.c.state.in_(states)) if states else query, trials.c.id, page, TRIALS
    )
    return TrialPage(trials=[Trial.model_validate(row) for row in rows], next=cursor)


def enqueue(tx: Transaction, name: str, body: Enqueue, outside: Outside) -> Queue:
    experiment = experiments.get(tx, name, lock=True)
    points = [(("points", index), point) for index, point in enumerate(body.points)]
    rows = queueing.add(tx, experiment, points, body.metadata, keep_outside=outside == "keep")
    return Queue(queue=[_queued(row) for row in rows])


def list_queue(tx: Transaction, name: str, page: paging.PageRequest) -> Queue:
    rows, cursor = paging.fetch(tx, queue_of(experiments.get(tx, name)), SUGGESTIONS.c.id, page, SUGGESTIONS)
    return Queue(queue=[_queued(row) for row in rows], next=cursor)


def dequeue(tx: Transaction, name: str, queued_id: int) -> None:
    experiment = experiments.get(tx, name, lock=True)
    row = next((row for row in reserve.ready(tx, experiment) if row.id == queued_id), None)
    if row is None or row.revision is not None:
        raise NotFound(f"The queue of {name!r} has no point {queued_id}; a worker may have taken it.")
    reserve.remove(tx, experiment, row)
    ledger.revise(tx, experiment)


def _queued(row: SuggestionRow) -> Queued:
    return Queued(id=row.id, parameters=row.parameters, given=row.given, retry_of=row.retry_of)
