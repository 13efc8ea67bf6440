"""Choosing the values that a whole batch shares, such as the temperature of a heating block."""

from collections.abc import Set
from copy import copy

from scipy.special import logsumexp

from nextpoint.engine.acquisition.building import expected_improvement, weighted
from nextpoint.engine.acquisition.context import Context
from nextpoint.engine.optim.search import BRIEF, Effort, Ranking, maximize
from nextpoint.space import Space
from nextpoint.spec.points import point_key
from nextpoint.spec.work import Demand

# How many values are compared, and on how many of the batch's points.
OPTIONS, REHEARSED = 5, 8
ROUGH = Effort(candidates=96, starts=2, steps=4, hops=1)


def best_for_batch(context: Context, demand: Demand, tried: Set[bytes]) -> Demand:
    """With its shared parameters fixed where a batch gains most, which need not be where the best single point is."""
    space = context.models.space.holding(demand.fixed)
    found = _search(context, space, tried, BRIEF)
    points = space.decode(found.rows[:1]) + space.decode(found.drawn(context.random())[:256])
    options = list({point_key(each.fixed): each for each in map(demand.sharing, points)}.values())[:OPTIONS]
    return max(options, key=lambda option: _worth(copy(context), option, set(tried)), default=demand)


def _worth(context: Context, demand: Demand, tried: set[bytes]) -> tuple[int, float]:
    """How many points a greedy batch finds, and the logarithm of what they gain together."""
    space, gains = context.models.space.holding(demand.fixed), list[float]()
    while len(gains) < min(demand.count, REHEARSED) and len((found := _search(context, space, tried, ROUGH)).rows):
        gains.append(found.values[0])
        context.add_pending(found.rows[:1])
        tried.update([] if context.definition.allow_repeats else space.keys(found.rows[:1]))
    return len(gains), float(logsumexp(gains)) if gains else 0.0


def _search(context: Context, space: Space, tried: Set[bytes], effort: Effort) -> Ranking:
    gain = weighted(context, expected_improvement(context), context.models.method.weights)
    return maximize(gain, space, context.random(), around=context.promising(), tried=tried, effort=effort)
