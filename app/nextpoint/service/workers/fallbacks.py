"""Space-filling points for asks that no model serves. They are drawn outside the experiment's lock."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

from nextpoint.spec import limits
from nextpoint.spec.base import Point
from nextpoint.spec.points import point_key
from nextpoint.store import experiments, trials
from nextpoint.store.database import Transaction
from nextpoint.store.reserve import Reserve
from nextpoint.store.tables import ExperimentRow

# A fallback keeps its distance from this many trials, so that its time does not grow with the rest.
SPACED_FROM = 64


@dataclass(frozen=True)
class Lacking:
    """What an ask needs before its next attempt."""

    experiment_id: int
    definition_version: int
    count: int
    fixed: Point


@dataclass(eq=False)
class Drawn:
    lacking: Lacking
    points: list[Point] | None = None


def untried_points(
    tx: Transaction, experiment: ExperimentRow, reserved: list[Point], count: int, fixed: Point
) -> list[Point]:
    """Far from the latest trials. All are read only where that hits an earlier one, as in a small finite space."""
    from nextpoint.space import fill

    definition = experiment.definition
    if (earlier := sum(experiment.counts.values()) - SPACED_FROM) > 0:
        latest = trials.points(tx, experiment, first_id=experiment.next_trial_id - SPACED_FROM)
        points = fill(definition, latest + reserved, count, fixed, unlisted=earlier)
        if definition.allow_repeats or not trials.tried_keys(tx, experiment, set(map(point_key, points))):
            return points
    return fill(definition, trials.points(tx, experiment) + reserved, count, fixed)


def _draw(tx: Transaction, name: str, lacking: Lacking, count: int, promised: list[Point]) -> list[Point]:
    experiment = experiments.get(tx, name)
    if (experiment.id, experiment.definition_version) != (lacking.experiment_id, lacking.definition_version):
        return []
    reserved = [row.parameters for row in Reserve.of(tx, experiment).ready()]
    return untried_points(tx, experiment, reserved + promised, count, lacking.fixed)


@dataclass
class _Line:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    asks: list[Drawn] = field(default_factory=list)


class Fallbacks:
    """Asks that need points at the same time share one draw, and so get different ones."""

    def __init__(self, read: Callable[..., Awaitable[Any]]) -> None:
        self._read = read
        self._lines: WeakValueDictionary[str, _Line] = WeakValueDictionary()

    @asynccontextmanager
    async def draw(self, name: str, lacking: Lacking) -> AsyncIterator[Drawn]:
        """Until the block ends, later draws keep away from these points."""
        line, drawn = self._lines.setdefault(name, _Line()), Drawn(lacking)
        line.asks.append(drawn)
        try:
            async with line.lock:
                if drawn.points is None:
                    await self._draw_for_all_like(drawn, name, line.asks)
            yield drawn
        finally:
            line.asks.remove(drawn)

    async def _draw_for_all_like(self, first: Drawn, name: str, asks: list[Drawn]) -> None:
        def kind(ask: Drawn) -> tuple[int, int, str]:
            return ask.lacking.experiment_id, ask.lacking.definition_version, repr(ask.lacking.fixed)

        alike, count = [], 0
        for ask in asks[asks.index(first) :]:
            if ask.points is None and kind(ask) == kind(first) and count < limits.ASK_COUNT:
                alike.append(ask)
                count += ask.lacking.count
        promised = [point for ask in asks if kind(ask)[:2] == kind(first)[:2] for point in ask.points or ()]
        points = await self._read(_draw, name, first.lacking, count, promised)
        for ask in alike:
            ask.points, points = points[: ask.lacking.count], points[ask.lacking.count :]
