"""How experiments stand. The dashboard asks every few seconds, so each query here goes by an index."""

from sqlalchemy import func, select

from nextpoint.service.access import Caller
from nextpoint.service.lifecycle import budget
from nextpoint.service.lifecycle.experiments import view
from nextpoint.service.scopes import Scope
from nextpoint.service.views.stories import trials_version
from nextpoint.spec import limits
from nextpoint.spec.charts import SPREAD_RESULTS, spreads
from nextpoint.spec.dashboard import TABLE_ROWS, ExperimentsQuery, Status, Summaries, Summary
from nextpoint.spec.experiments import Experiment
from nextpoint.spec.parameters import CategoricalParameter, Parameter
from nextpoint.spec.trials import Trial
from nextpoint.store import experiments, trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import EXPERIMENTS, TRIALS, ExperimentRow, ReportRow

ACTIVE_SECONDS = 60
MOST_CHOICES = 1_000


def summaries(tx: Transaction, caller: Caller, query: ExperimentsQuery) -> Summaries:
    """The most recently active first."""
    chosen = [EXPERIMENTS.c.name.icontains(query.filter.strip(), autoescape=True), caller.reached_experiments(tx)]
    chosen += [experiments.has_tag(tx, query.tag)] if query.tag else []
    ordered = EXPERIMENTS.select.where(*chosen).order_by(EXPERIMENTS.c.updated_at.desc(), EXPERIMENTS.c.name)
    rows = tx.fetch(EXPERIMENTS, ordered.offset(query.offset).limit(TABLE_ROWS))
    return Summaries(
        summaries=[_summary(tx, row, caller.scope) for row in rows],
        matching=tx.execute(select(func.count(EXPERIMENTS.c.id)).where(*chosen)).scalar_one(),
        now=tx.now,
    )


def _summary(tx: Transaction, experiment: ExperimentRow, scope: Scope) -> Summary:
    latest = trials.of(experiment).where(trials.c.state == "completed").order_by(trials.c.id.desc())
    told = tx.scalars(latest.with_only_columns(trials.c.told_values).limit(SPREAD_RESULTS))
    return Summary(
        experiment=_abridged(view(tx, experiment, Experiment, scope)),
        workers=_active_workers(tx, experiment),
        asked=experiment.asked,
        spreads=spreads(filter(None, told)),
    )


def _abridged(experiment: Experiment) -> Experiment:
    """Without the bulk of a library of candidates, which every poll would carry."""

    def cut(parameter: Parameter) -> Parameter:
        if not isinstance(parameter, CategoricalParameter):
            return parameter
        names = parameter.descriptors and {name: [] for name in parameter.descriptors}
        return parameter.model_copy(update={"values": parameter.values[:MOST_CHOICES], "descriptors": names})

    return experiment.model_copy(update={"parameters": list(map(cut, experiment.parameters))})


def _active_workers(tx: Transaction, experiment: ExperimentRow) -> int:
    """A worker with short trials is mostly between two. Of those without a name, each open ask is taken for one."""
    own = trials.of(experiment).with_only_columns(trials.c.worker).distinct()
    asks: set[tuple[str | None, float]] = set()
    if experiment.counts.get("running"):
        rows = tx.execute(own.add_columns(trials.c.created_at).where(trials.c.state == "running"))
        asks = {(worker, 0.0 if worker else asked_at) for worker, asked_at in rows}
    if experiment.updated_at < (since := tx.now - ACTIVE_SECONDS) or budget.done(experiment):
        return len(asks)
    lately = own.where(trials.c.id >= experiment.next_trial_id - limits.PAGE, trials.c.finished_at >= since)
    ended = tx.scalars(lately.where(trials.c.source != "manual", trials.c.state != "abandoned"))
    return len(asks) + len(set(ended) - {worker for worker, _ in asks})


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
