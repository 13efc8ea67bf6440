"""What the service hands to the engine, and what comes back.

The engine is a pure function of a Snapshot: it knows nothing of storage, and its caches only make it faster.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from nextpoint.spec.base import Point
from nextpoint.spec.curves import Thinned
from nextpoint.spec.definition import Definition
from nextpoint.spec.rationale import Rationale
from nextpoint.spec.readings import Advice, ModelSummary, Prediction

State = dict[str, Any]
"""Finite JSON. It may be empty, or come from an earlier definition or release, so the engine checks that it fits."""


WITH_PENALTIES = "with_penalties"
"""Where there are penalties, the state of the models of every result is kept under this key."""


def part(state: State, name: str) -> State:
    """A part of a stored state, or nothing."""
    found = state.get(name)
    return found if isinstance(found, dict) else {}


def relatives_in(state: State) -> set[str]:
    """The related experiments that a state's models draw on. It lists them by metric under `related`."""
    own = {name for metric in part(state, "related") for name in part(state["related"], metric)}
    return own | relatives_in(inner) if (inner := part(state, WITH_PENALTIES)) else own


@dataclass(frozen=True, slots=True)
class Completed:
    parameters: Point
    values: dict[str, float]
    """Every measured metric. It may lack any that the definition needs."""
    sem: dict[str, float] = field(default_factory=dict)
    cost: float | None = None
    """As told, or else the seconds from ask to tell. None for an import without one."""
    forecast: State | None = None
    """The suggestion's `forecast`, when the trial ran at the suggested point."""
    zero: bool = False
    """An integrand of exactly zero under `log_values`; `values` then lacks the objective."""
    censored: dict[str, str] = field(default_factory=dict)
    """The metrics whose true value is `below` or `above` the one in `values`."""
    curve: Thinned | None = None


@dataclass(frozen=True, slots=True)
class Stopped:
    """A trial that ended early. Its values are not final results."""

    parameters: Point
    values: dict[str, float]
    """The last values reported or told, if any."""
    step: int | None = None
    cost: float | None = None
    curve: Thinned | None = None


@dataclass(frozen=True, slots=True)
class History:
    """Points may lie outside the current space: beyond a narrowed range, or at a choice that is no longer listed.

    A conditional parameter that a later edit made active may be missing from one.
    """

    completed: list[Completed] = field(default_factory=list)
    """In the order in which they were told."""
    stopped: list[Stopped] = field(default_factory=list)
    failed: list[Point] = field(default_factory=list)
    pending: list[Point] = field(default_factory=list)
    """Running, queued, or already held in reserve."""
    abandoned: list[Point] = field(default_factory=list)
    """Given up on. The model learns nothing from them, and they count as tried."""

    def points(self) -> list[Point]:
        """Every point that has been tried or is about to be."""
        told = [trial.parameters for trial in self.completed] + [trial.parameters for trial in self.stopped]
        return told + self.failed + self.pending + self.abandoned


@dataclass(frozen=True, eq=False)
class Relative:
    """The engine keeps its fit of one for as long as this object lives."""

    definition: Definition
    completed: list[Completed]


@dataclass(frozen=True, slots=True)
class Snapshot:
    definition: Definition
    """Its `seed` is always set."""
    history: History = field(default_factory=History)
    state: State = field(default_factory=dict)
    relatives: list[Relative] = field(default_factory=list)
    spent: float = 0.0
    """Cost so far, with the expected cost of running trials: what counts against `max_cost`."""
    device: str = "cpu"
    """The torch device for large models."""
    trials_left: int | None = None
    """How many more suggestions `max_trials` has room for."""


@dataclass(frozen=True, slots=True)
class Demand:
    count: int = 1
    fixed: Point = field(default_factory=dict)
    """Values that every suggestion must have. A conditional parameter is held only where it is active."""
    no_wait: bool = False
    """Whether it is for asks that will not wait."""
    shared: tuple[str, ...] = ()
    """Parameters, none of them conditional, that take one value in every suggestion. The engine chooses it."""

    def sharing(self, point: Point) -> "Demand":
        """With the shared parameters fixed at this point's values."""
        return replace(self, fixed={name: point[name] for name in self.shared} | self.fixed, shared=())


@dataclass(frozen=True, slots=True)
class Suggestion:
    parameters: Point
    source: Literal["initial", "model", "fallback"]
    fallback_reason: str | None = None
    predictions: dict[str, Prediction] | None = None
    """What the model expects here, with 90% intervals. Shown on the trial."""
    forecast: State | None = None
    """The engine's own record of its prediction. It comes back in `Completed`.

    Under each metric, `plausible` holds two values. A result outside them is stored with a warning.
    """
    expected_cost: float | None = None
    rationale: Rationale | None = None


@dataclass(frozen=True, slots=True)
class Round:
    """The engine's answer. `state`, and the first suggestions, do not depend on how many more were demanded."""

    suggestions: list[list[Suggestion]]
    """One list for each demand. A short list means that no untried point is left for it."""
    state: State
    model: ModelSummary | None = None
    """None while the starting design runs."""
    advice: Advice | None = None
    converged: bool = False
    """An integral has reached its requested relative error."""
