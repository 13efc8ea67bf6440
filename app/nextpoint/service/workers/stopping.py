"""The rules that stop a trial early. Each looks at a report that has just been stored, and gives its reason or None."""

from statistics import median

from sqlalchemy import ColumnElement, Select, func, select

from nextpoint.spec.methods import EarlyStopping
from nextpoint.store import trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow, ReportRow

# Completed, and within every outcome constraint.
_COUNTS = trials.c.score.is_not(None)


def reason_to_stop(tx: Transaction, experiment: ExperimentRow, trial_id: int, step: int) -> str | None:
    rule = experiment.definition.early_stopping
    if not rule or step < rule.min_step or (rule.max_step and step >= rule.max_step):
        return None
    # The first feasible trial may well be one that trails on the objective.
    if experiment.definition.outcome_constraints and trials.best(tx, experiment) is None:
        return None
    return _RULES[rule.kind](tx, experiment, trial_id, step, rule)


def _behind_median(
    tx: Transaction, experiment: ExperimentRow, trial_id: int, step: int, rule: EarlyStopping
) -> str | None:
    """After Golovin et al. 2017: the trial's best so far is worse than the median of completed trials at this step.

    Each of those counts with its latest report up to the step, so trials need not report at the same steps.
    """
    curve = _curve(experiment, ReportRow.step <= step)
    others = _by_trial(tx, experiment, curve.order_by(ReportRow.step.desc()), _COUNTS)
    if len(others) < rule.min_trials:
        return None
    own = _by_trial(tx, experiment, curve.with_only_columns(func.min(_loss(experiment))), trials.c.id == trial_id)
    if own[trial_id] > median(others.values()):
        return f"at step {step}, worse than the median of {len(others)} completed trials"
    return None


def _fails_rung(
    tx: Transaction, experiment: ExperimentRow, trial_id: int, step: int, rule: EarlyStopping
) -> str | None:
    """Li et al. 2020: at its first report on a rung, a trial must be among the best of those that got there."""
    rung = max(rule.min_step, 1)
    while rung * rule.reduction_factor <= step:
        rung *= rule.reduction_factor
    earlier = _curve(experiment, ReportRow.step >= rung, ReportRow.step < step)
    if step < rung or _by_trial(tx, experiment, earlier, trials.c.id == trial_id):
        return None
    on_rung = _curve(experiment, ReportRow.step >= rung, ReportRow.step < rung * rule.reduction_factor)
    # An infeasible result must not set the pace, and a discarded trial is not to be trusted.
    rivals = _COUNTS | trials.c.state.not_in(["completed", "discarded"])
    losses = _by_trial(tx, experiment, on_rung.order_by(ReportRow.step), rivals)
    places = max(len(losses) // rule.reduction_factor, 1)
    if losses[trial_id] > sorted(losses.values())[places - 1]:
        return f"at step {step}, not among the best {places} of the {len(losses)} trials that reached step {rung}"
    return None


_RULES = {"median": _behind_median, "successive_halving": _fails_rung}


def _loss(experiment: ExperimentRow) -> ColumnElement[float | None]:
    """A report's objective, signed so that less is better."""
    return ReportRow.value * -experiment.definition.objectives[0].sign


def _curve(experiment: ExperimentRow, *steps: ColumnElement[bool]) -> Select[float | None]:
    """The losses of the enclosing query's trial."""
    its_own = (ReportRow.experiment_id == experiment.id, ReportRow.trial_id == trials.c.id)
    return select(_loss(experiment)).where(*its_own, ReportRow.value.is_not(None), *steps)


def _by_trial(
    tx: Transaction, experiment: ExperimentRow, curve: Select[float | None], which: ColumnElement[bool]
) -> dict[int, float]:
    """The first loss of each trial that has one. It is one look-up in the primary key, however long the curves are."""
    query = trials.of(experiment).with_only_columns(trials.c.id, curve.limit(1).scalar_subquery())
    return {trial_id: loss for trial_id, loss in tx.execute(query.where(which)) if loss is not None}
