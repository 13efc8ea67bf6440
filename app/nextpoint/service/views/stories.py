"""Reading all of an experiment's trials, in the view lane's process."""

from functools import cache
from itertools import groupby
from typing import Any

from pydantic_core import from_json
from sqlalchemy import Text, cast, select

from nextpoint.compute.histories import NOTHING
from nextpoint.service.lifecycle import ledger
from nextpoint.spec.charts import MOST_CURVES, Record, Story
from nextpoint.spec.trials import Curve, Progress
from nextpoint.store import experiments, trials
from nextpoint.store.database import Database, Transaction
from nextpoint.store.tables import ExperimentRow, ReportRow

MOST_KEPT = 3

database = cache(Database)
# By experiment: the count of changes that has been seen, and the trials by id.
_kept: dict[tuple[str, int], tuple[int, dict[int, Record]]] = {}
_COLUMNS = (
    *(trials.c.id, trials.c.state, cast(trials.c.parameters, Text), cast(trials.c.told_values, Text)),
    *(trials.c.cost, trials.c.worker, trials.c.source, trials.c.created_at, trials.c.finished_at),
    *(trials.c.revision, trials.c.score, trials.c.feasible, trials.c.unmeasured, trials.c.censored),
)


def trials_version(experiment: ExperimentRow) -> tuple[int, ...]:
    """Changes whenever a trial starts, ends, is resumed or is corrected."""
    running = experiment.counts.get("running", 0)
    return experiment.own_revision, experiment.next_trial_id, experiment.definition_version, running


def read(tx: Transaction, name: str) -> Story:
    """A page asks for several charts at once, and again after each trial, so only what has changed is read."""
    experiment = experiments.get(tx, name)
    key = experiment.uid, experiment.id
    seen, records = _kept.pop(key, (NOTHING, {}))
    if seen != experiment.changes:
        changed = trials.of(experiment).where(trials.c.changed > seen).with_only_columns(*_COLUMNS)
        records |= {row[0]: _record(*row) for row in tx.execute(changed)}
    _kept[key] = experiment.changes, records
    if len(_kept) > MOST_KEPT:
        del _kept[next(iter(_kept))]
    return Story(experiment.definition, [records[id] for id in sorted(records)], tx.now)


def _record(id: int, state: str, parameters: str, values: str | None, cost: float | None, *rest: Any) -> Record:
    worker, source, started, ended, revision, score, *more = rest
    if state not in ("running", "abandoned"):
        cost = ledger.cost_from(cost, source, started, ended)
    point, told = from_json(parameters), from_json(values or "null") or {}
    return Record(id, state, point, told, cost, worker, source, started, ended, revision, score is not None, *more)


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
