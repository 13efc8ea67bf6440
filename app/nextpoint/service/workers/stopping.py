"""The rules that stop a trial early. Each looks at a report that has just been stored, and gives its reason or None."""

from statistics import median

from sqlalchemy import ColumnElement, Select, func, select

from nextpoint.service.workers import chances
from nextpoint.spec.methods import EarlyStopping
from nextpoint.store import trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow, ReportRow, TrialRow

Losses = dict[int, list[float]]
"""By trial: each objective, signed so that less is better."""

# `auto` reads the curves of so many trials.
LATEST_CURVES, BEST_CURVES = 64, 16

# Completed, and within every outcome constraint.
_COUNTS = (trials.c.state == "completed") & trials.c.feasible.is_not(False)


def reason_to_stop(tx: Transaction, experiment: ExperimentRow, trial: TrialRow, step: int) -> str | None:
    rule = experiment.definition.early_stopping
    if not rule or step < rule.min_step or (rule.max_step and step >= rule.max_step):
        return None
    if rule.kind == "auto" and not chances.is_judged(trial.curve or [], step, rule):
        return None
    # The first feasible trial may well be one that trails on the objective.
    feasible = trials.of(experiment).with_only_columns(trials.c.id).where(_COUNTS, trials.c.feasible)
    if experiment.definition.outcome_constraints and tx.scalar(feasible.limit(1)) is None:
        return None
    if rule.kind == "auto":
        return _unlikely_to_win(tx, experiment, trial)
    return _RULES[rule.kind](_Curves(tx, experiment, trial), step, rule)


def _unlikely_to_win(tx: Transaction, experiment: ExperimentRow, trial: TrialRow) -> str | None:
    definition, fidelity = experiment.definition, experiment.definition.fidelity
    others = [
        row
        for row in trials.with_curves(tx, experiment, latest=LATEST_CURVES, best=BEST_CURVES)
        if row.id != trial.id
        and (not fidelity or row.parameters.get(fidelity.parameter) == trial.parameters.get(fidelity.parameter))
    ]
    results = [row.told_values if row.state == "completed" and row.feasible is not False else None for row in others]
    return chances.reason_to_stop(definition, trial.curve or [], [row.curve for row in others], results)


class _Curves:
    """The reports of the trials that compare with one: all of them, or those at its fidelity."""

    def __init__(self, tx: Transaction, experiment: ExperimentRow, trial: TrialRow) -> None:
        self._tx, self._experiment, self._point, self.own = tx, experiment, trial.parameters, trial.id
        first = experiment.definition.objectives[0]
        self.loss = ReportRow.value * -first.sign if first.target is None else func.abs(ReportRow.value - first.target)
        """Of the first objective."""

    def reports(self, *steps: ColumnElement[bool]) -> Select[float | None]:
        """Of the enclosing query's trial."""
        its_own = (ReportRow.experiment_id == self._experiment.id, ReportRow.trial_id == trials.c.id)
        return select(self.loss).where(*its_own, ReportRow.value.is_not(None), *steps)

    def first(self, reports: Select[float | None], which: ColumnElement[bool]) -> Losses:
        """At each trial's first such report. It is a look-up in the primary key, however long the curves are."""
        definition, fidelity = self._experiment.definition, self._experiment.definition.fidelity
        others, reports = definition.objectives[1:], reports.limit(1)
        columns = [trials.c.id, reports.scalar_subquery().label("loss")]
        columns += [reports.with_only_columns(ReportRow.values).scalar_subquery().label("told")] * bool(others)
        columns += [trials.c.parameters] * bool(fidelity)
        return {
            row.id: [row.loss, *(each.loss(row.told[each.name]) for each in others)]
            for row in self._tx.execute(trials.of(self._experiment).with_only_columns(*columns).where(which))
            if row.loss is not None
            and all(each.name in row.told for each in others)
            and (not fidelity or row.parameters.get(fidelity.parameter) == self._point.get(fidelity.parameter))
        }

    def least_loss(self, reports: Select[float | None]) -> float:
        query = reports.with_only_columns(func.min(self.loss)).scalar_subquery()
        return self._tx.scalar(trials.of(self._experiment).with_only_columns(query).where(trials.c.id == self.own))


def _standings(losses: Losses) -> dict[int, float]:
    """Less is better. With several objectives it is the Pareto rank, so no trial on the front is behind another."""
    if len(next(iter(losses.values()))) == 1:
        return {trial: loss for trial, (loss,) in losses.items()}
    # Imported here so that the server starts without it.
    import moocore

    return dict(zip(losses, moocore.pareto_rank(list(losses.values())).tolist(), strict=True))


def _behind_median(curves: _Curves, step: int, rule: EarlyStopping) -> str | None:
    """After Golovin et al. 2017: the trial's best so far is worse than the median of completed trials at this step.

    Each of those counts with its latest report up to the step, so trials need not report at the same steps.
    """
    so_far = curves.reports(ReportRow.step <= step)
    losses = curves.first(so_far.order_by(ReportRow.step.desc()), _COUNTS | (trials.c.id == curves.own))
    if len(losses) <= rule.min_trials:
        return None
    losses[curves.own][0] = curves.least_loss(so_far)
    others = _standings(losses)
    if others.pop(curves.own) > median(others.values()):
        return f"at step {step}, worse than the median of {len(others)} completed trials"
    return None


def _fails_rung(curves: _Curves, step: int, rule: EarlyStopping) -> str | None:
    """Li et al. 2020: at its first report on a rung, a trial must be among the best of those that got there."""
    rung = max(rule.min_step, 1)
    while rung * rule.reduction_factor <= step:
        rung *= rule.reduction_factor
    earlier = curves.reports(ReportRow.step >= rung, ReportRow.step < step)
    if step < rung or curves.first(earlier, trials.c.id == curves.own):
        return None
    on_rung = curves.reports(ReportRow.step >= rung, ReportRow.step < rung * rule.reduction_factor)
    # An infeasible result must not set the pace, and a discarded trial is not to be trusted.
    rivals = _COUNTS | trials.c.state.not_in(["completed", "discarded"])
    standings = _standings(curves.first(on_rung.order_by(ReportRow.step), rivals))
    places = max(len(standings) // rule.reduction_factor, 1)
    if standings[curves.own] > sorted(standings.values())[places - 1]:
        return f"at step {step}, not among the best {places} of the {len(standings)} trials that reached step {rung}"
    return None


_RULES = {"median": _behind_median, "successive_halving": _fails_rung}
