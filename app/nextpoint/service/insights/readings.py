"""Reading an experiment's model: predictions, the best point, and what the model is."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from nextpoint.compute.process import ComputeError
from nextpoint.errors import Busy, Conflict, Forbidden, NotFound, Unavailable
from nextpoint.service.access import Caller
from nextpoint.service.context import Service
from nextpoint.service.insights import pareto
from nextpoint.service.lifecycle import relatives
from nextpoint.service.suggestions import snapshots
from nextpoint.service.workers.asking import FAILURES_BEFORE_FALLBACK, checked_fixed
from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import shown
from nextpoint.spec.points import checked_point
from nextpoint.spec.readings import (
    AcquisitionRequest,
    AcquisitionValues,
    Importance,
    ModelReport,
    ModelState,
    Optimum,
    Predictions,
    PredictRequest,
)
from nextpoint.spec.trials import Best, Outside, Trial
from nextpoint.spec.work import Snapshot
from nextpoint.store import experiments, trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow


@dataclass(frozen=True)
class Fitted:
    """An experiment as its latest model saw it."""

    snapshot: Snapshot
    stale: bool

    @property
    def freshness(self) -> dict[str, Any]:
        return {"observations_seen": len(self.snapshot.history.completed), "stale": self.stale}

    def require_results(self) -> None:
        if not self.snapshot.history.completed:
            later = (
                "Its first results are being fitted; pass a longer `wait`." if self.stale else "Tell a result first."
            )
            raise Conflict(f"Experiment {self.snapshot.definition.name!r} has no model yet. {later}")


async def await_model(service: Service, name: str, wait: float) -> int:
    """Waits up to `wait` seconds for a model that has seen every earlier tell. Returns the revision that it needs."""
    with service.changes.watch(name, wait) as watch:
        experiment = await service.read(experiments.get, name)
        if experiment.definition.related:
            experiment = await service.write(_follow_relatives, name, durable=False)
        needed, uid = experiment.revision, experiment.uid
        while experiment.model_revision < needed and experiment.round_failures < FAILURES_BEFORE_FALLBACK:
            if watch.seconds_left <= 0:
                break
            service.scheduler.poke(name)
            await watch.next_change(experiment.signal)
            experiment = await service.read(experiments.get, name)
            if experiment.uid != uid:
                raise NotFound(f"Experiment {name!r} was deleted while this request waited.")
    return needed


def _follow_relatives(tx: Transaction, name: str) -> ExperimentRow:
    experiment = experiments.get(tx, name, lock=True)
    relatives.follow(tx, experiment)
    return experiment


async def fitted(service: Service, name: str, wait: float) -> Fitted:
    return await service.read(_fitted, name, await await_model(service, name, wait), service.settings.device)


def _fitted(tx: Transaction, name: str, needed: int, device: str) -> Fitted:
    experiment = experiments.get(tx, name)
    snapshot = snapshots.read(tx, experiment, device, up_to=experiment.model_revision)
    return Fitted(snapshot, stale=experiment.model_revision < needed)


async def consult(service: Service, model: Fitted, job: str, *arguments: Any) -> Any:
    """Runs `job(snapshot, *arguments)` in the lane for model reads."""
    model.require_results()
    try:
        return await service.read_lane.run(job, model.snapshot, *arguments)
    except ComputeError as error:
        raise Unavailable(f"The model could not be read: {error}.") from error


def checked_points(definition: Definition, points: list[Point], outside: Outside) -> list[Point]:
    return [
        checked_point(definition, point, ("points", index), keep_outside=outside == "keep")
        for index, point in enumerate(points)
    ]


async def predict(service: Service, name: str, request: PredictRequest, outside: Outside) -> Predictions:
    model = await fitted(service, name, request.wait)
    points = await asyncio.to_thread(checked_points, model.snapshot.definition, request.points, outside)
    predictions = await consult(service, model, "nextpoint.engine.jobs:predict", points, request.level)
    if predictions is None:
        raise Conflict(f"Experiment {name!r} has too few results for a model. Tell more first.")
    return Predictions(predictions=predictions, level=request.level, **model.freshness)


async def best(service: Service, name: str, wait: float, fixed: Point | None = None) -> Best:
    model = await fitted(service, name, wait)
    fixed = await asyncio.to_thread(checked_fixed, model.snapshot.definition, fixed) if fixed else {}
    reply = (await service.read(_best_observed, name, fixed)).model_copy(update=model.freshness)
    if model.snapshot.history.completed:
        try:
            reply.recommended = await consult(service, model, "nextpoint.engine.jobs:recommend", fixed)
        except Unavailable as error:  # The observed best is still worth having.
            reply.detail = reply.detail or error.detail
        if not reply.recommended and not reply.detail and model.snapshot.definition.outcome_constraints:
            reply.detail = "The model is not yet sure of any point's feasibility, so it recommends none."
    return reply


def _best_observed(tx: Transaction, name: str, fixed: Point) -> Best:
    experiment = experiments.get(tx, name)
    definition = experiment.definition
    if definition.integral:
        detail = "This experiment integrates, so no point is best. See GET /integral."
        return Best(observed=None, recommended=None, pareto=[], detail=detail)
    row = trials.best(tx, experiment)
    if row is None:
        return Best(observed=None, recommended=None, pareto=[], detail=_why_no_best(experiment))
    if fixed:
        if not (first := next(pareto.scored(tx, experiment, fixed), None)):
            return Best(observed=None, recommended=None, pareto=[], detail=f"No result with {shown(fixed)} counts yet.")
        row = trials.get(tx, experiment, first[0])
    observed = Trial.model_validate(row)
    if len(definition.objectives) == 1:
        return Best(observed=observed, recommended=None, pareto=[observed])
    front = pareto.front(tx, experiment, fixed)
    # A tie on the first objective must not make a dominated trial the best.
    return Best(observed=front["pareto"][0], recommended=None, **front)


def _why_no_best(experiment: ExperimentRow) -> str:
    definition = experiment.definition
    if not experiment.counts.get("completed"):
        return "No trial has completed yet."
    needs = ["is feasible"] * bool(definition.outcome_constraints)
    needs += ["is at the target fidelity"] * bool(definition.fidelity)
    needs += ["has a value for every objective"] * (len(definition.objectives) > 1 or not needs)
    return f"No completed trial {' and '.join(needs)} yet."


async def describe(service: Service, name: str, wait: float) -> ModelReport:
    report, model = await service.read(_describe, name, await await_model(service, name, wait), service.settings.device)
    if report.kind and not model.snapshot.definition.integral:
        # The description, with the last round's error, is most wanted when the model cannot be read.
        with suppress(Busy, Conflict, Unavailable):
            report.calibration = await consult(service, model, "nextpoint.engine.analysis.calibration:calibration")
    return report


def _describe(tx: Transaction, name: str, needed: int, device: str) -> tuple[ModelReport, Fitted]:
    experiment = experiments.get(tx, name)
    model = experiments.model(tx, experiment)
    summary = model.summary | {"fitted_at": model.fitted_at} if model and model.summary else {}
    stale = experiment.model_revision < needed
    report = ModelReport(
        observations_seen=experiment.model_observations, stale=stale, error=experiment.round_error, **summary
    )
    return report, _fitted(tx, name, needed, device)


async def model_state(service: Service, name: str, wait: float, caller: Caller) -> ModelState:
    model = await fitted(service, name, wait)
    snapshot = model.snapshot
    if snapshot.definition.integral:
        raise Conflict(f"Experiment {name!r} integrates, and this is for optimisation. See GET /integral.")
    model.require_results()
    try:
        for relative in [*snapshot.definition.named_relatives, *(each.definition.name for each in snapshot.relatives)]:
            caller.require("read", relative)
    except Forbidden:
        raise Forbidden("The state holds the results of related experiments that this token may not read.") from None
    if not await service.read(relatives.may_show_state, name, caller.scope):
        snapshot = replace(snapshot, state={})
    return ModelState(snapshot=await asyncio.to_thread(_as_json, snapshot), **model.freshness)


def _as_json(snapshot: Snapshot) -> dict[str, Any]:
    """Without what the relatives learn from in turn, which the caller may not be allowed to see."""
    unwanted: Any = dict.fromkeys(("spent", "device", "trials_left"), True)
    unwanted["relatives"] = {"__all__": {"definition": {"related"}}}
    return TypeAdapter(Snapshot).dump_python(snapshot, mode="json", exclude=unwanted)


async def importance(service: Service, name: str, wait: float) -> Importance:
    return await _insight(service, await fitted(service, name, wait), "importance")


async def acquisition(service: Service, name: str, request: AcquisitionRequest, outside: Outside) -> AcquisitionValues:
    model = await fitted(service, name, request.wait)
    points = await asyncio.to_thread(checked_points, model.snapshot.definition, request.points, outside)
    return await _insight(service, model, "acquisition", points)


async def optimum(service: Service, name: str, samples: int, wait: float) -> Optimum:
    return await _insight(service, await fitted(service, name, wait), "optimum", samples)


async def _insight(service: Service, model: Fitted, insight: str, *arguments: Any) -> Any:
    reply = await consult(service, model, f"nextpoint.engine.analysis.{insight}:{insight}", *arguments)
    return reply.model_copy(update=model.freshness)
