"""Reading an experiment as the engine sees it."""

from collections.abc import Iterable

from sqlalchemy import bindparam, select

from nextpoint.service import ledger
from nextpoint.spec.base import Point
from nextpoint.spec.work import Completed, History, Relative, Snapshot, Stopped
from nextpoint.store import experiments
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow, ModelRow, TrialRow

# Plain rows load several times faster than objects, which counts at thousands of trials.
_COLUMNS = (
    *(TrialRow.state, TrialRow.parameters, TrialRow.values.label("told"), TrialRow.sem, TrialRow.zero),
    *(TrialRow.cost, TrialRow.source, TrialRow.created_at, TrialRow.finished_at),
    *(TrialRow.forecast, TrialRow.last_report, TrialRow.revision, TrialRow.id),
)
_TRIED = (
    select(TrialRow.parameters)
    .where(TrialRow.experiment_id == bindparam("experiment"), TrialRow.id >= bindparam("first"))
    .where(TrialRow.state != "discarded")
    .order_by(TrialRow.id)
)


def read(
    tx: Transaction, experiment: ExperimentRow, device: str, *, pending: Iterable[Point] = (), up_to: int | None = None
) -> Snapshot:
    """With `up_to`, trials that ended after that revision are still pending."""
    history = _history(tx, experiment, up_to)
    history.pending.extend(pending)
    model = tx.get(ModelRow, experiment.id)
    relatives = [
        Relative(relative.definition, _history(tx, relative, None).completed)
        for relative in experiments.relatives(tx, experiment)
    ]
    return Snapshot(experiment.definition, history, model.state if model else {}, relatives, experiment.spent, device)


def tried_points(tx: Transaction, experiment: ExperimentRow, *, first_id: int = 0) -> list[Point]:
    return list(tx.scalars(_TRIED, {"experiment": experiment.id, "first": first_id}))


def _history(tx: Transaction, experiment: ExperimentRow, up_to: int | None) -> History:
    history = History()
    rows = tx.execute(experiments.trials(experiment).with_only_columns(*_COLUMNS)).all()
    for row in sorted(rows, key=lambda row: (row.revision or 0, row.id)):
        if row.state == "running" or (up_to is not None and row.revision > up_to):
            history.pending.append(row.parameters)
        elif row.state == "completed":
            values, cost = row.told or {}, ledger.cost_of(row)
            history.completed.append(Completed(row.parameters, values, row.sem or {}, cost, row.forecast, row.zero))
        elif row.state == "stopped":
            report = row.last_report or {}
            values = report.get("values", {}) | (row.told or {})
            history.stopped.append(Stopped(row.parameters, values, report.get("step"), ledger.cost_of(row)))
        elif row.state == "failed":
            history.failed.append(row.parameters)
        elif row.state == "abandoned":
            history.abandoned.append(row.parameters)
    return history
