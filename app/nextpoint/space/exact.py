"""Finding points that random sampling misses: the last few of a grid, or the rare ones that meet tight constraints."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from nextpoint.space.axes import Axis, Ladder, OneHot, Range
from nextpoint.space.cube import Space
from nextpoint.spec.base import Point
from nextpoint.spec.definition import is_active
from nextpoint.spec.parameters import ROUNDING, as_number

SOLVER_SECONDS = 5.0
# Integer equalities can hide their solutions as well as a knapsack does, so the walk gives up after this many misses.
DEAD_ENDS = 50_000


def every_point(space: Space, rng: np.random.Generator) -> Iterator[Point]:
    """One point for each feasible combination of discrete values, with random continuous ones."""
    order = [space.axes[parameter.name] for parameter in space.definition.parents_first]
    order = [axis for axis in order if axis.size or axis.parameter.name in space.fixed]
    stack: list[Iterator[Point]] = [iter([{}])]
    misses = 0
    while stack and misses < DEAD_ENDS:
        part = next(stack[-1], None)
        if part is None:
            stack.pop()
            misses += 1
        elif len(stack) <= len(order):
            stack.append(_extensions(space, order[len(stack) - 1], part))
        elif (point := _completed(space, part, rng)) is not None:
            misses = 0
            yield point
        else:
            misses += 100


def _extensions(space: Space, axis: Axis, part: Point) -> Iterator[Point]:
    parameter = axis.parameter
    if not is_active(parameter, part):
        return iter([part])
    if parameter.name in space.fixed:
        return iter([part | {parameter.name: space.fixed[parameter.name]}])
    indices: Sequence[int] = range(axis.size or 0)
    if space.polytope and not isinstance(axis, OneHot) and axis in space.polytope.axes:
        low, high = _room(space, axis, part)

        def number(index: int) -> float:
            return as_number(parameter.value_at(index))

        if isinstance(axis, Ladder):
            indices = [index for index in indices if low <= number(index) <= high]
        else:
            indices = indices[bisect_left(indices, low, key=number) : bisect_right(indices, high, key=number)]
    return (part | {parameter.name: parameter.value_at(index)} for index in indices)


def _room(space: Space, axis: Range | Ladder, part: Point) -> tuple[float, float]:
    """The values of one parameter that each constraint could still allow, given those chosen so far."""
    assert space.polytope
    known = space.fixed | part
    ranges = {other.parameter.name: (other.low, other.high) for other in space.polytope.axes}
    low, high = -np.inf, np.inf
    for rule in space.definition.parameter_constraints:
        if not (own := rule.weights.get(axis.parameter.name)):
            continue
        least = most = 0.0
        for name, weight in rule.weights.items():
            if name != axis.parameter.name:
                terms = [weight * as_number(end) for end in ([known[name]] if name in known else ranges[name])]
                least, most = least + min(terms), most + max(terms)
        slack = ROUNDING * max(abs(rule.bound), abs(least), abs(most))
        floor = -np.inf if rule.op == "<=" else rule.bound - most - slack
        ceiling = np.inf if rule.op == ">=" else rule.bound - least + slack
        ends = sorted([floor / own, ceiling / own])
        low, high = max(low, ends[0]), min(high, ends[1])
    return low, high


def _completed(space: Space, part: Point, rng: np.random.Generator) -> Point | None:
    points = [space.definition.active(part)]
    if space.continuous.any():
        held = space.holding(part)
        points = held.decode(held.sample(1, rng))
    return next(filter(space.admits, points), None)


def solved_point(space: Space) -> Point | None:
    """A point that meets the constraints, from a mixed-integer program. None when there is none."""
    # Slow to import, and rarely needed.
    from scipy.optimize import Bounds, LinearConstraint, milp

    assert space.polytope
    polytope = space.polytope
    shares = polytope.shares(space.spread(np.zeros((1, len(space.axes)))))[0] * ~polytope.free
    # Each variable is (axis, share per unit, upper bound, is an integer). An ordinal has a switch for each value.
    variables: list[tuple[int, float, float, bool]] = []
    for index in np.flatnonzero(polytope.free).tolist():
        axis, span = polytope.axes[index], polytope.span[index]
        if isinstance(axis, Ladder):
            variables += [(index, (as_number(value) - axis.low) / span, 1, True) for value in axis.parameter.values]
        else:
            variables.append((index, axis.step / span, axis.size - 1, True) if axis.size else (index, 1, 1, False))
    if variables:
        owners, rates, limits, whole = map(np.array, zip(*variables, strict=True))
        owned = owners == np.arange(len(polytope.axes))[:, None]
        matrix, bounds = polytope.matrix @ (owned * rates), polytope.bounds - polytope.matrix @ shares
        # The solver's tolerance is absolute, so the finest step must not fall below it.
        unit = np.maximum(np.where(matrix != 0, np.abs(matrix), 1).min(axis=1), 1e-9)
        rules = [
            LinearConstraint(matrix / unit[:, None], np.where(polytope.equal, bounds / unit, -np.inf), bounds / unit)
        ]
        ladders = polytope.free & [isinstance(axis, Ladder) for axis in polytope.axes]
        if ladders.any():
            rules.append(LinearConstraint(owned[ladders].astype(float), 1, 1))
        options = {"time_limit": SOLVER_SECONDS}
        found = milp(
            np.zeros(len(rates)), constraints=rules, integrality=whole, bounds=Bounds(0, limits), options=options
        )
        if found.x is None:
            return None
        shares = shares + (owned * rates) @ np.where(whole, found.x.round(), found.x)
    row = space.snapped(polytope.placed(space.spread(np.full((1, len(space.axes)), 0.5)), shares[None]))
    return next(filter(space.admits, space.decode(polytope.projected(row, space.continuous))), None)
