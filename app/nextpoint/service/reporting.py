"""Results along the way, and the rules that stop a trial early."""

from statistics import median

from sqlalchemy import Select, func, select

from nextpoint.errors import Conflict, Invalid
from nextpoint.service import leases, ledger, paging, results
from nextpoint.spec.methods import EarlyStopping
from nextpoint.spec.trials import Curve, CurvePage, Progress, Report, Verdict
from nextpoint.store import experiments
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow, ReportRow, TrialRow


def report(tx: Transaction, name: str, trial_id: int, body: Report) -> Verdict:
    experiment = experiments.get(tx, name, lock=True)
    trial = experiments.get_trial(tx, experiment, trial_id)
    if trial.state == "stopped":
        return Verdict(stop=True)
    if trial.state not in ("running", "abandoned"):
        raise Conflict(f"Trial {trial_id} is {trial.state}, so it takes no more reports.")
    definition = experiment.definition
    rule, objective = definition.early_stopping, definition.objectives[0]
    values = results.values_of(definition, body)
    if rule and objective.name not in values:
        raise Invalid.at("values", objective.name, detail="is missing, and early stopping goes by it")
    value = values.get(objective.name)
    tx.merge(ReportRow(experiment_id=experiment.id, trial_id=trial_id, step=body.step, values=values, value=value))
    if trial.last_report is None or trial.last_report["step"] <= body.step:
        trial.last_report = {"step": body.step, "values": values}
    if trial.state == "abandoned":  # Its worker is back, and its late result is still welcome.
        return Verdict(stop=False)
    leases.renew(tx, trial)
    if not rule or body.step < rule.min_step:
        return Verdict(stop=False)
    judge = _behind_median if rule.kind == "median" else _fails_rung
    if reason := judge(tx, experiment, trial_id, body.step, rule):
        ledger.revise(tx, experiment)
        with ledger.changing(tx, experiment, trial):
            trial.state, trial.reason = "stopped", reason
    return Verdict(stop=reason is not None)


def _losses(experiment: ExperimentRow) -> Select[int, float | None]:
    """Each report's trial and first objective, signed so that less is better."""
    loss = ReportRow.value * -experiment.definition.objectives[0].sign
    return select(ReportRow.trial_id, loss).where(
        ReportRow.experiment_id == experiment.id, ReportRow.value.is_not(None)
    )


def _behind_median(
    tx: Transaction, experiment: ExperimentRow, trial_id: int, step: int, rule: EarlyStopping
) -> str | None:
    """Golovin et al. 2017: the trial's best so far is worse than the median of completed trials at this step."""
    completed = _losses(experiment).join(TrialRow).where(TrialRow.state == "completed", ReportRow.step == step)
    others = [loss for _, loss in tx.execute(completed) if loss is not None]
    own = _losses(experiment).where(ReportRow.trial_id == trial_id, ReportRow.step <= step)
    if len(others) >= rule.min_trials and min(loss for _, loss in tx.execute(own) if loss is not None) > median(others):
        return f"at step {step}, worse than the median of {len(others)} completed trials"
    return None


def _fails_rung(
    tx: Transaction, experiment: ExperimentRow, trial_id: int, step: int, rule: EarlyStopping
) -> str | None:
    """Li et al. 2020: at its first report on a rung, a trial must be among the best of those that got there."""
    rung = max(rule.min_step, 1)
    while rung * rule.reduction_factor <= step:
        rung *= rule.reduction_factor
    on_rung = (ReportRow.step >= rung, ReportRow.step < min(rung * rule.reduction_factor, 2**62))
    firsts = (
        select(ReportRow.trial_id, func.min(ReportRow.step).label("step"))
        .where(ReportRow.experiment_id == experiment.id, *on_rung)
        .group_by(ReportRow.trial_id)
    )
    if tx.execute(firsts.where(ReportRow.trial_id == trial_id)).first() != (trial_id, step):
        return None
    first = firsts.subquery()
    arrivals = _losses(experiment).join(
        first, (first.c.trial_id == ReportRow.trial_id) & (first.c.step == ReportRow.step)
    )
    losses = {trial: loss for trial, loss in tx.execute(arrivals) if loss is not None}
    places = max(len(losses) // rule.reduction_factor, 1)
    if losses[trial_id] > sorted(losses.values())[places - 1]:
        return f"at step {step}, not among the best {places} of the {len(losses)} trials that reached step {rung}"
    return None


def curves(tx: Transaction, name: str, page: paging.PageRequest) -> CurvePage:
    experiment = experiments.get(tx, name)
    reported = experiments.trials(experiment).where(TrialRow.last_report.is_not(None))
    trials, cursor = paging.fetch(tx, reported, TrialRow.id, page)
    by_trial = {trial.id: Curve(trial=trial.id, reports=[]) for trial in trials}
    query = select(ReportRow).where(ReportRow.experiment_id == experiment.id, ReportRow.trial_id.in_(by_trial))
    for row in tx.scalars(query.order_by(ReportRow.trial_id, ReportRow.step)):
        by_trial[row.trial_id].reports.append(Progress(step=row.step, values=row.values))
    return CurvePage(curves=list(by_trial.values()), next=cursor)
