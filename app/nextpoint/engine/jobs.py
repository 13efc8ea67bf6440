"""What compute processes call. Each job is a pure function of its arguments, and runs alone in its process."""

import logging
import warnings

import torch
from linear_operator.utils.warnings import NumericalWarning
from threadpoolctl import threadpool_limits

from nextpoint.engine.analysis.predictions import predict as predict
from nextpoint.engine.analysis.recommendation import recommendation
from nextpoint.engine.quadrature import Quadrature
from nextpoint.engine.round import run_round
from nextpoint.space import fill, settled
from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition
from nextpoint.spec.readings import Recommendation
from nextpoint.spec.work import Completed, Demand, History, Round, Snapshot, Suggestion

log = logging.getLogger(__name__)


def suggest(snapshot: Snapshot, demands: list[Demand], refit: bool = True) -> Round:
    """Without `refit` the stored hyperparameters are used as they are. A failing model gives `fallback` suggestions."""
    try:
        if snapshot.definition.integral:
            demands = [settled(snapshot.definition, snapshot.history.points(), demand) for demand in demands]
            return Quadrature(snapshot).suggest(demands, refit)
        # Neighbouring rows make a joint covariance singular, and GPyTorch says so each time that it adds jitter.
        with warnings.catch_warnings(action="ignore", category=NumericalWarning):
            return run_round(snapshot, demands, refit)
    except Exception as error:
        log.exception("the model of %s failed", snapshot.definition.name)
        return _fallback(snapshot, demands, f"the model failed: {type(error).__name__}: {error}"[:500])


def recommend(snapshot: Snapshot, fixed: Point | None = None) -> Recommendation | None:
    """The point that the model would bet on, tried or not. None before the first result."""
    return None if snapshot.definition.integral else recommendation(snapshot, fixed or {})


def warm_up() -> None:
    """Holds the process to one thread, and pays for imports and first calls before a user has to."""
    torch.set_num_threads(1)
    parameters = [{"name": "x", "type": "float", "low": 0, "high": 1}]
    definition = Definition.model_validate({"name": "warm-up", "parameters": parameters, "seed": 0})
    completed = [Completed({"x": index / 5}, {"value": (index - 2.0) ** 2}) for index in range(6)]
    for history in (History(), History(completed)):
        suggest(Snapshot(definition, history), [Demand(2)], refit=True)
    threadpool_limits(1)


def _fallback(snapshot: Snapshot, demands: list[Demand], reason: str) -> Round:
    taken, suggestions = snapshot.history.points(), []
    for demand in demands:
        points = fill(snapshot.definition, taken, demand.count, settled(snapshot.definition, taken, demand).fixed)
        taken += points
        suggestions.append([Suggestion(point, "fallback", reason) for point in points])
    # The stored state may be what failed, so the next round starts cold.
    return Round(suggestions, {name: kept for name, kept in snapshot.state.items() if name == "advice"})
