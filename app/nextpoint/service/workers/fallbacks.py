"""Space-filling points for asks that no model serves. They are drawn outside the experiment's lock."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from nextpoint.service.commits.batches import Batches
from nextpoint.service.lifecycle import budget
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

    def suits(self, experiment: ExperimentRow) -> bool:
        return (experiment.id, experiment.definition_version) == (self.experiment_id, self.definition_version)


@dataclass(eq=False)
class Drawn:
    lacking: Lacking
    points: list[Point] = field(default_factory=list)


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


def _draw(tx: Transaction, name: str, asks: list[Drawn], promised: list[Point]) -> list[list[Point]]:
    experiment = experiments.get(tx, name)
    reserved = [row.parameters for row in Reserve.of(tx, experiment).ready()] + promised
    alike: defaultdict[str, list[Drawn]] = defaultdict(list)
    for ask in asks:
        if ask.lacking.suits(experiment):
            alike[repr(ask.lacking.fixed)].append(ask)
    found: dict[Drawn, list[Point]] = {}
    for group in alike.values():
        count = budget.room(experiment, sum(ask.lacking.count for ask in group))
        points = untried_points(tx, experiment, reserved, count, group[0].lacking.fixed)
        reserved, left = reserved + points, iter(points)
        found |= {ask: list(islice(left, ask.lacking.count)) for ask in group}
    return [found.get(ask, []) for ask in asks]


class _Line:
    """One experiment's asks, from their want of points until they have claimed them."""

    def __init__(self, read: Callable[..., Awaitable[Any]], name: str) -> None:
        self._read, self._name = read, name
        self.asks: dict[Drawn, None] = {}
        self.batches = Batches(self._serve)

    async def _serve(self, asks: list[Drawn]) -> list[None]:
        promised = [point for ask in self.asks for point in ask.points]
        for ask, points in zip(asks, await self._read(_draw, self._name, asks, promised), strict=True):
            ask.points = points
        return [None] * len(asks)


class Fallbacks:
    """Asks that need points at the same time share one draw, and so get different ones."""

    def __init__(self, read: Callable[..., Awaitable[Any]]) -> None:
        self._read = read
        self._lines: dict[tuple[int, int], _Line] = {}

    @asynccontextmanager
    async def draw(self, name: str, lacking: Lacking) -> AsyncIterator[Drawn]:
        """Until the block ends, later draws keep away from these points."""
        key, drawn = (lacking.experiment_id, lacking.definition_version), Drawn(lacking)
        line = self._lines.setdefault(key, _Line(self._read, name))
        line.asks[drawn] = None
        try:
            await line.batches.submit(drawn)
            yield drawn
        finally:
            del line.asks[drawn]
            if not line.asks:
                del self._lines[key]
