"""Which strategy serves an experiment."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Protocol

from nextpoint.spec.base import Point
from nextpoint.spec.readings import Prediction, Recommendation
from nextpoint.spec.work import Demand, Round, Snapshot

# Beyond this many results an exact GP takes seconds, and `auto` moves to a scalable model.
EXACT_UP_TO = 2_000


class Strategy(Protocol):
    """Made from one snapshot, for one call. `jobs` describes the three."""

    def suggest(self, demands: list[Demand], refit: bool) -> Round: ...

    def predict(self, points: list[Point], level: float) -> list[dict[str, Prediction]] | None: ...

    def recommend(self) -> Recommendation | None: ...


def model_kind(snapshot: Snapshot) -> str:
    """The surrogate for a single objective: the one asked for, or what `auto` chooses."""
    if (kind := snapshot.definition.model.kind) != "auto":
        return kind
    return "sparse_gp" if len(snapshot.history.completed) > EXACT_UP_TO else "gp"


def _needs_toolbox(snapshot: Snapshot) -> bool:
    definition = snapshot.definition
    chosen = definition.model.hyperparameters == "slice" or definition.acquisition.kind != "auto"
    return chosen or model_kind(snapshot) != "gp"


# The first that applies is taken. Each is imported only then.
STRATEGIES: dict[str, Callable[[Snapshot], object]] = {
    "quadrature:Quadrature": lambda snapshot: snapshot.definition.integral,
    "goals:planner_for": lambda snapshot: snapshot.definition.objectives[1:] or snapshot.definition.outcome_constraints,
    "fidelity.strategy:MultiFidelity": lambda snapshot: snapshot.definition.fidelity,
    "transfer.strategy:Transfer": lambda snapshot: snapshot.relatives,
    "toolbox:Toolbox": _needs_toolbox,
    "auto:Auto": lambda snapshot: True,
}


def strategy_for(snapshot: Snapshot) -> Strategy:
    name = next(name for name, applies in STRATEGIES.items() if applies(snapshot))
    return resolve_name(f"nextpoint.engine.{name}")(snapshot)
