"""Results along the way."""

from sqlalchemy import select

from nextpoint.errors import Conflict, Invalid
from nextpoint.service import paging
from nextpoint.service.lifecycle import ledger
from nextpoint.service.workers import leases, results, stopping
from nextpoint.spec.curves import thinned
from nextpoint.spec.trials import Curve, CurvePage, Progress, Report, Verdict
from nextpoint.store import experiments, trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import TRIALS, ReportRow


def report(tx: Transaction, name: str, trial_id: int, body: Report) -> Verdict:
    experiment = experiments.get(tx, name, lock=True)
    trial = trials.get(tx, experiment, trial_id)
    if trial.state == "stopped":
        return Verdict(stop=True)
    if trial.state not in ("running", "abandoned"):
        raise Conflict(f"Trial {trial_id} is {trial.state}, so it takes no more reports.")
    definition = experiment.definition
    rule, objective = definition.early_stopping, definition.objectives[0]
    values = results.values_of(definition, body)
    for each in definition.objectives if rule else ():
        if each.name not in values:
            raise Invalid.at("values", each.name, detail="is missing, and early stopping goes by it")
    value = values.get(objective.name)
    tx.merge(ReportRow(experiment_id=experiment.id, trial_id=trial_id, step=body.step, values=values, value=value))
    trial.curve = thinned(trial.curve, [{"step": body.step, "values": values}], definition.objectives) or None
    if trial.last_report is None or trial.last_report["step"] <= body.step:
        trial.last_report = {"step": body.step, "values": values}
    if trial.state == "abandoned":  # Its worker is back, and its late result is still welcome.
        return Verdict(stop=False)
    leases.renew(tx, trial)
    if reason := stopping.reason_to_stop(tx, experiment, trial, body.step):
        ledger.revise(tx, experiment)
        with ledger.changing(tx, experiment, trial):
            trial.state, trial.reason = "stopped", reason
    return Verdict(stop=reason is not None)


def curves(tx: Transaction, name: str, page: paging.PageRequest) -> CurvePage:
    experiment = experiments.get(tx, name)
    reported = trials.of(experiment).where(trials.c.last_report.is_not(None))
    rows, cursor = paging.fetch(tx, reported, trials.c.id, page, TRIALS)
    by_trial = {trial.id: Curve(trial=trial.id, reports=[]) for trial in rows}
    query = select(ReportRow).where(ReportRow.experiment_id == experiment.id, ReportRow.trial_id.in_(by_trial))
    for row in tx.scalars(query.order_by(ReportRow.trial_id, ReportRow.step)):
        by_trial[row.trial_id].reports.append(Progress(step=row.step, values=row.values))
    return CurvePage(curves=list(by_trial.values()), next=cursor)
