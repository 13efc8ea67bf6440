"""How experiments stand. The dashboard asks every few seconds, so each query here goes by an index."""

from sqlalchemy import func, select

from nextpoint.service.access import Caller
from nextpoint.service.lifecycle.experiments import view
from nextpoint.service.scopes import Scope
from nextpoint.service.views.stories import trials_version
from nextpoint.spec import limits
from nextpoint.spec.dashboard import TABLE_ROWS, ListQuery, Status, Summaries, Summary
from nextpoint.spec.experiments import Experiment
from nextpoint.spec.trials import Trial
from nextpoint.store import experiments, trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import EXPERIMENTS, TRIALS, ExperimentRow, ReportRow


def summaries(tx: Transaction, caller: Caller, query: ListQuery) -> Summaries:
    """The most recently active first."""
    chosen = [EXPERIMENTS.c.name.icontains(query.filter.strip(), autoescape=True), caller.reached_experiments(tx)]
    ordered = EXPERIMENTS.select.where(*chosen).order_by(EXPERIMENTS.c.updated_at.desc(), EXPERIMENTS.c.name)
    rows = tx.fetch(EXPERIMENTS, ordered.offset(query.offset).limit(TABLE_ROWS))
    return Summaries(
        summaries=[_summary(tx, row, caller.scope) for row in rows],
        matching=tx.execute(select(func.count(EXPERIMENTS.c.id)).where(*chosen)).scalar_one(),
        now=tx.now,
    )


def _summary(tx: Transaction, experiment: ExperimentRow, scope: Scope) -> Summary:
    workers = 0
    if experiment.counts.get("running"):
        running = trials.of(experiment).where(trials.c.state == "running")
        workers = tx.execute(running.with_only_columns(func.count(trials.c.worker.distinct()))).scalar_one()
    return Summary(experiment=view(tx, experiment, Experiment, scope), workers=workers, asked=experiment.asked)


def status(tx: Transaction, name: str, scope: Scope) -> Status:
    experiment = experiments.get(tx, name)
    own = trials.of(experiment)
    rows = tx.fetch(TRIALS, own.where(trials.c.state == "running").order_by(trials.c.id).limit(limits.ASK_COUNT))
    running = [Trial.model_validate(row) for row in rows]
    best = trials.best(tx, experiment)
    # Bounded, so that a long import is not walked through each time.
    recent = own.where(trials.c.id >= experiment.next_trial_id - limits.PAGE, trials.c.source == "model")
    steps = sum(trial.last_report.step + 1 for trial in running if trial.last_report)
    any_report = select(ReportRow.step).where(ReportRow.experiment_id == experiment.id).limit(1)
    return Status(
        **dict(_summary(tx, experiment, scope)),
        best=Trial.model_validate(best) if best else None,
        running=running,
        last_trial=max(experiment.next_trial_id - 1, 0),
        newest_suggested=tx.scalar(recent.with_only_columns(trials.c.id).order_by(trials.c.id.desc()).limit(1)),
        has_curves=tx.scalar(any_report) is not None,
        model_error=experiment.round_error,
        version=str((experiment.uid, *trials_version(experiment), steps)),
        model_version=str(model_version(experiment)),
        now=tx.now,
    )


def model_version(experiment: ExperimentRow) -> tuple[str | int, ...]:
    """Changes whenever a reading of the model may."""
    return experiment.uid, experiment.model_revision, *trials_version(experiment)
