"""Finding points that random sampling misses: the last few of a grid, or the rare ones that meet tight constraints."""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nextpoint.space.axes import Axis, Ladder, OneHot, Range
from nextpoint.space.cube import Space
from nextpoint.spec.base import Point, Value
from nextpoint.spec.definition import is_active
from nextpoint.spec.parameters import ROUNDING, as_number

SOLVER_SECONDS = 5.0
# Integer equalities can hide their solutions as well as a knapsack does, so the walk gives up after this many misses.
DEAD_ENDS = 50_000


def every_point(space: Space, rng: np.random.Generator) -> Iterator[Point]:
    """One point for each feasible combination of discrete values, with random continuous ones."""
    order = [space.axes[parameter.name] for parameter in space.definition.parents_first]
    order = [axis for axis in order if axis.size or axis.parameter.name in space.fixed]
    return _walk(space, order, lambda part: _completed(space, part, rng))


def _walk(
    space: Space, order: list[Axis], complete: Callable[[Point], Point | None], deadline: float = np.inf
) -> Iterator[Point]:
    """Completes each combination of these axes' values that the constraints may allow."""
    stack: list[Iterator[Point]] = [iter([{}])]
    misses = 0
    while stack and misses < DEAD_ENDS and time.monotonic() < deadline:
        part = next(stack[-1], None)
        if part is None:
            stack.pop()
            misses += 1
        elif space.definition.exclusion(part):
            misses += 1
        elif len(stack) <= len(order):
            stack.append(_extensions(space, order[len(stack) - 1], part))
        elif (point := complete(part)) is not None:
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
    ends: dict[str, list[Value]] = {}
    for other in space.polytope.axes:
        name = other.parameter.name
        ends[name] = [space.fixed[name]] if name in space.fixed else [other.low, other.high]
        # It may yet turn out inactive, and count as 0.
        ends[name] = [part[name]] if name in part else ends[name] + [0] * bool(other.parameter.when)
    low, high = -np.inf, np.inf
    for rule in space.definition.parameter_constraints:
        if not (own := rule.weights.get(axis.parameter.name)):
            continue
        least = most = 0.0
        for name, weight in rule.weights.items():
            if name != axis.parameter.name:
                terms = [weight * as_number(end) for end in ends[name]]
                least, most = least + min(terms), most + max(terms)
        slack = ROUNDING * max(abs(rule.bound), abs(least), abs(most))
        floor = -np.inf if rule.op == "<=" else rule.bound - most - slack
        ceiling = np.inf if rule.op == ">=" else rule.bound - least + slack
        room = sorted([floor / own, ceiling / own])
        low, high = max(low, room[0]), min(high, room[1])
    return low, high


def _completed(space: Space, part: Point, rng: np.random.Generator) -> Point | None:
    points = [space.definition.active(part)]
    if space.continuous.any():
        held = space.holding(part)
        points = held.decode(held.sample(1, rng))
    return next(filter(space.admits, points), None)


def solved_point(space: Space) -> Point | None:
    """A point that meets the constraints, from a mixed-integer program. None when there is none."""
    deadline = time.monotonic() + SOLVER_SECONDS
    definition = space.definition
    named = {name for each in definition.forbidden for name in each}
    deciding = {*space.switches, *space.ancestors(named), *(space.axes[name] for name in named)}
    order = [axis for each in definition.parents_first if (axis := space.axes[each.name]) in deciding]
    # Held values first, where no condition needs another before them, since they rule out most.
    order.sort(key=lambda axis: bool(axis.parameter.when) or axis.parameter.name not in space.fixed)
    return next(_walk(space, order, lambda part: _solved(space.holding(part)), deadline), None)


def _solved(space: Space) -> Point | None:
    """The space holds its switches, so the same parameters are active throughout."""
    corner, polytope = space.spread(np.zeros((1, len(space.axes)))), space.polytope
    if not polytope:
        return next(filter(space.admits, space.decode(corner)), None)
    # Slow to import, and rarely needed.
    from scipy.optimize import Bounds, LinearConstraint, milp

    active = polytope.active(corner)
    free = polytope.free & active[0]
    shares = polytope.shares(corner)[0] * ~free
    # Each variable is (axis, share per unit, upper bound, is an integer). An ordinal has a switch for each value.
    variables: list[tuple[int, float, float, bool]] = []
    for index in np.flatnonzero(free).tolist():
        axis, span = polytope.axes[index], polytope.span[index]
        if isinstance(axis, Ladder):
            variables += [(index, (as_number(value) - axis.low) / span, 1, True) for value in axis.parameter.values]
        else:
            variables.append((index, axis.step / span, axis.size - 1, True) if axis.size else (index, 1, 1, False))
    # Under `at_most`, one more for each ingredient says whether it is present. It owns no axis.
    counted = {index for members, _ in polytope.limits for index in members.tolist()}
    optional = [index for index in sorted(counted) if free[index] and not polytope.low[index]]
    variables += [(-1, 0, 1, True)] * len(optional)
    if variables:
        owners, rates, limits, whole = map(np.array, zip(*variables, strict=True))
        owned = owners == np.arange(len(polytope.axes))[:, None]
        matrix, bounds = polytope.matrix @ (owned * rates), polytope.bounds(active)[0] - polytope.matrix @ shares
        # The solver's tolerance is absolute, so the finest step must not fall below it.
        unit = np.maximum(np.where(matrix != 0, np.abs(matrix), 1).min(axis=1), 1e-9)
        rules = [
            LinearConstraint(matrix / unit[:, None], np.where(polytope.equal, bounds / unit, -np.inf), bounds / unit)
        ]
        ladders = free & [isinstance(axis, Ladder) for axis in polytope.axes]
        if ladders.any():
            rules.append(LinearConstraint(owned[ladders].astype(float), 1, 1))
        present = np.eye(len(rates))[len(rates) - len(optional) :]
        if optional:
            rules.append(LinearConstraint((owned * rates)[optional] - present, -np.inf, 0))
        for members, most in polytope.limits:
            anyway = polytope.above_zero(shares[None], active)[0, members].sum()
            rules.append(LinearConstraint(present[np.isin(optional, members)].sum(axis=0), -np.inf, most - anyway))
        options = {"time_limit": SOLVER_SECONDS}
        found = milp(
            np.zeros(len(rates)), constraints=rules, integrality=whole, bounds=Bounds(0, limits), options=options
        )
        if found.x is None:
            return None
        shares = shares + (owned * rates) @ np.where(whole, found.x.round(), found.x)
    row = space.snapped(polytope.placed(space.spread(np.full((1, len(space.axes)), 0.5)), shares[None]))
    return next(filter(space.admits, space.decode(polytope.projected(row, space.continuous))), None)
