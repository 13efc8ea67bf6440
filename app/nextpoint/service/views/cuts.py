"""Cuts through the model: where they run, and what the model knew."""

from dataclasses import replace
from typing import cast

from sqlalchemy import func

from nextpoint.errors import Conflict, Invalid
from nextpoint.service.context import Service
from nextpoint.service.insights import readings
from nextpoint.service.insights.readings import Fitted
from nextpoint.service.suggestions import snapshots
from nextpoint.spec.charts import MOST_SLICES, ChartOptions, Cut, Viewpoint
from nextpoint.spec.definition import Definition
from nextpoint.spec.rationale import Rationale
from nextpoint.store import experiments, trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import TRIALS, ExperimentRow, TrialRow

JOB = "nextpoint.engine.analysis.sections:sections"


async def slices(service: Service, name: str, options: ChartOptions) -> Cut:
    model, viewpoint = await service.read(_viewpoint, name, options.trial, service.settings.device)
    definition = model.snapshot.definition
    names = [options.x] if options.x else _varying(definition, viewpoint)[:MOST_SLICES]
    if not names:
        raise Conflict("No parameter has more than one value, so there is nothing to slice along.")
    _check(definition, viewpoint, x=options.x)
    return await readings.consult(service, model, JOB, viewpoint, _metric(definition, options), [[n] for n in names])


async def contour(service: Service, name: str, options: ChartOptions) -> Cut:
    model, viewpoint = await service.read(_viewpoint, name, options.trial, service.settings.device)
    definition = model.snapshot.definition
    _check(definition, viewpoint, x=options.x, y=options.y)
    if options.x and options.x == options.y:
        raise Invalid.at("y", detail="must be another parameter than `x`")
    spare = [each for each in _varying(definition, viewpoint) if each not in (options.x, options.y)]
    spare.sort(key=lambda each: definition.by_name[each].type in ("ordinal", "categorical"))
    if len(spare) < [options.x, options.y].count(None):
        raise Conflict("A contour needs two parameters that vary.")
    plane = [options.x or spare.pop(0), options.y or spare.pop(0)]
    return await readings.consult(service, model, JOB, viewpoint, _metric(definition, options), [plane])


def _varying(definition: Definition, viewpoint: Viewpoint) -> list[str]:
    return [each.name for each in definition.parameters if each.size != 1 and each.name in viewpoint.anchor]


def _check(definition: Definition, viewpoint: Viewpoint, **chosen: str | None) -> None:
    for option, name in chosen.items():
        if name and name not in definition.by_name:
            raise Invalid.at(option, detail=f"there is no parameter {name!r}")
        if name and name not in _varying(definition, viewpoint):
            raise Conflict(f"{name!r} has one value, or is switched off in trial {viewpoint.trial}. Choose another.")


def _metric(definition: Definition, options: ChartOptions) -> str:
    modelled = definition.required_metrics
    if options.metric and options.metric not in modelled:
        raise Invalid.at("metric", detail=f"{options.metric!r} is not modelled; these are: {', '.join(modelled)}")
    return options.metric or modelled[0]


def _viewpoint(tx: Transaction, name: str, trial_id: int | None, device: str) -> tuple[Fitted, Viewpoint]:
    experiment = experiments.get(tx, name)
    trial = _best(tx, experiment) if trial_id is None else trials.get(tx, experiment, trial_id)
    looks_back = trial_id is not None and trial.source == "model" and bool(trial.observations_seen)
    revision = _revision_at_ask(tx, experiment, trial) if looks_back else experiment.model_revision
    snapshot = snapshots.read(tx, experiment, device, up_to=revision)
    if looks_back:
        # Later results have moved the stored hyperparameters, so the model is fitted afresh to what was known then.
        state = snapshot.state if revision >= experiment.model_revision else {}
        snapshot = replace(snapshot, history=replace(snapshot.history, pending=[]), state=state)
    anchor = (looks_back and trial.suggested_parameters) or trial.parameters
    rationale = cast(Rationale | None, trial.rationale) if looks_back else None
    viewpoint = Viewpoint(trial.id, anchor, revision, snapshot.history.pending, looks_back, rationale)
    return Fitted(snapshot, stale=False), viewpoint


def _best(tx: Transaction, experiment: ExperimentRow) -> TrialRow:
    """Failing a best trial, any completed one. An integral's is where the integrand is highest."""
    score = trials.c.score
    if experiment.definition.integral and experiment.definition.objectives[0].sign < 0:
        score = -score  # type: ignore[assignment]
    completed = trials.of(experiment).where(trials.c.state == "completed")
    found = tx.fetch(TRIALS, completed.order_by(score.asc().nulls_last(), trials.c.id).limit(1))
    if not found:
        raise Conflict("No trial has completed yet.")
    return found[0]


def _revision_at_ask(tx: Transaction, experiment: ExperimentRow, trial: TrialRow) -> int:
    """The revision of the last result that the model behind a trial had seen."""
    revisions = trials.of(experiment).with_only_columns(trials.c.revision)
    completed = revisions.where(trials.c.state == "completed").order_by(trials.c.revision)
    first_unseen = tx.scalar(completed.offset(trial.observations_seen).limit(1))
    before = revisions.where(trials.c.finished_at <= trial.created_at, trials.c.id < trial.id)
    if first_unseen is not None:
        before = before.where(trials.c.revision < first_unseen)
    return tx.scalar(before.with_only_columns(func.max(trials.c.revision))) or 0
