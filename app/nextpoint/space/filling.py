"""Space-filling points, with no model."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from nextpoint.errors import Invalid
from nextpoint.space.axes import Array
from nextpoint.space.cube import Space
from nextpoint.space.exact import every_point, solved_point
from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import shown
from nextpoint.spec.points import point_key
from nextpoint.spec.work import Demand

# Each point is the loneliest of this many. More would push the points into the corners.
CANDIDATES = 16


def check_satisfiable(definition: Definition, fixed: Point | None = None) -> None:
    """Raises Invalid when no point with these fixed values keeps to the definition's rules."""
    space = Space(definition, fixed)
    if not definition.has_rules or any(
        map(space.admits, space.decode(space.sample(CANDIDATES, np.random.default_rng(0))))
    ):
        return
    if solved_point(space) is None:
        limits = [rule.describe() for rule in definition.parameter_constraints[:10]]
        limits += [rule.describe() for rule in definition.at_most[:10]]
        rules = "; ".join(limits + ["the rules in `forbidden`"] * bool(definition.forbidden))
        field = "forbidden" if definition.forbidden else "at_most" if definition.at_most else "parameter_constraints"
        subject = f"no point with {shown(fixed)}" if fixed else "no point"
        detail = f"{subject} within the parameters' ranges and steps meets {rules}"
        raise Invalid.at("fixed" if fixed else field, detail=detail)


def fill(
    definition: Definition, taken: list[Point], count: int, fixed: Point | None = None, *, unlisted: int = 0
) -> list[Point]:
    """Feasible points far from those taken, and new unless repeats are allowed. Fewer only when none is left.

    The draws follow the number of points taken, so a caller that lists only some says how many are `unlisted`.
    """
    return list(islice(_lonely_points(Space(definition, fixed), taken, unlisted), count))


def settled(definition: Definition, taken: list[Point], demand: Demand) -> Demand:
    """With any shared parameters fixed, at the values of the next space-filling point."""
    points = fill(definition, taken, 1, demand.fixed) if demand.shared else []
    return demand.sharing(points[0]) if points else demand


def _lonely_points(space: Space, taken: list[Point], unlisted: int) -> Iterator[Point]:
    taken = list(taken)
    rows = space.encode(taken)
    while True:
        rng = np.random.default_rng([space.definition.seed or 0, len(taken) + unlisted])
        point = _sampled(space, rows, rng)
        if point is None:
            break
        yield point
        taken.append(point)
        rows = np.vstack([rows, space.encode([point])])
    tried = set(map(point_key, taken))
    for point in _rare_points(space, rng):
        if (key := point_key(point)) not in tried:
            tried.add(key)
            yield point
    while space.definition.allow_repeats and (again := list(islice(_rare_points(space, rng), len(tried) + 1))):
        yield from (again[index] for index in rng.permutation(len(again)))


def _sampled(space: Space, rows: Array, rng: np.random.Generator) -> Point | None:
    """The loneliest of a few random points, or None when even many hold nothing new."""
    for count in (CANDIDATES, 4 * CANDIDATES):
        candidates = space.sample(count, rng)
        gaps = (candidates**2).sum(axis=1)[:, None] + (rows**2).sum(axis=1) - 2 * candidates @ rows.T
        nearest = gaps.min(axis=1, initial=np.inf)
        for index in np.argsort(-nearest, kind="stable"):
            candidate = candidates[index : index + 1]
            if space.keys(candidate)[0] not in space.keys(rows[gaps[index] < 1e-9]):
                (point,) = space.decode(candidate)
                if space.admits(point):
                    return point
    return None


def _rare_points(space: Space, rng: np.random.Generator) -> Iterator[Point]:
    found = False
    for point in every_point(space, rng):
        found = True
        yield point
    if not found and space.definition.has_rules and (solved := solved_point(space)):
        yield solved
