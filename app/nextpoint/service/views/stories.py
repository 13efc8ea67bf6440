"""Reading all of an experiment's trials, in the view lane's process."""

from functools import cache
from itertools import groupby

from sqlalchemy import select

from nextpoint.service.lifecycle import ledger
from nextpoint.spec.charts import MOST_CURVES, Record, Story
from nextpoint.spec.trials import Curve, Progress
from nextpoint.store import experiments, trials
from nextpoint.store.database import Database, Transaction
from nextpoint.store.tables import ExperimentRow, ReportRow

MOST_KEPT = 3

database = cache(Database)
_kept: dict[str, tuple[tuple[int, ...], list[Record]]] = {}
_COLUMNS = (
    *(
        trials.c.id,
        trials.c.state,
        trials.c.parameters,
        trials.c.told_values.label("told"),
        trials.c.cost,
        trials.c.worker,
    ),
    *(trials.c.source, trials.c.created_at, trials.c.finished_at, trials.c.revision, trials.c.score),
)


def trials_version(experiment: ExperimentRow) -> tuple[int, ...]:
    """Changes whenever a trial starts, ends, is resumed or is corrected."""
    running = experiment.counts.get("running", 0)
    return experiment.own_revision, experiment.next_trial_id, experiment.definition_version, running


def read(tx: Transaction, name: str) -> Story:
    """A page asks for several charts at once, so the trials are kept until they change."""
    experiment = experiments.get(tx, name)
    version, records = _kept.pop(experiment.uid, ((), []))
    if version != trials_version(experiment):
        rows = tx.execute(trials.of(experiment).with_only_columns(*_COLUMNS).order_by(trials.c.id))
        records = [
            Record(
                id=row.id,
                state=row.state,
                parameters=row.parameters,
                values=row.told or {},
                cost=row.cost if row.state in ("running", "abandoned") else ledger.cost_of(row),
                worker=row.worker,
                source=row.source,
                started=row.created_at,
                ended=row.finished_at,
                revision=row.revision,
                counts=row.score is not None,
            )
            for row in rows
        ]
    _kept[experiment.uid] = trials_version(experiment), records
    if len(_kept) > MOST_KEPT:
        del _kept[next(iter(_kept))]
    return Story(experiment.definition, records, tx.now)


def curves(tx: Transaction, name: str) -> list[Curve]:
    """Of the latest trials that reported, and of the best."""
    experiment = experiments.get(tx, name)
    reported = trials.of(experiment).where(trials.c.last_report.is_not(None)).with_only_columns(trials.c.id)
    ids = list(tx.scalars(reported.order_by(trials.c.id.desc()).limit(MOST_CURVES)))
    if best := trials.best(tx, experiment):
        ids.append(best.id)
    query = select(ReportRow.trial_id, ReportRow.step, ReportRow.values)
    query = query.where(ReportRow.experiment_id == experiment.id, ReportRow.trial_id.in_(ids))
    return [
        Curve(trial=trial, reports=[Progress(step=step, values=values) for _, step, values in rows])
        for trial, rows in groupby(tx.execute(query.order_by(ReportRow.trial_id, ReportRow.step)), lambda row: row[0])
    ]
