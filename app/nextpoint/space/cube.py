"""Points as rows of the unit cube."""

import math
from collections.abc import Sequence, Set
from functools import cached_property

import numpy as np

from nextpoint.space.axes import KEY_DECIMALS, Array, Axis, Mask, OneHot, Range, axis_for
from nextpoint.space.polytope import Polytope
from nextpoint.spec.base import ABSENT, Point
from nextpoint.spec.definition import Definition

# A categorical offers at most this many of its other choices as neighbours.
NEIGHBOURING_CHOICES = 32
# Rejection keeps the log scales' own distribution, so it gets this many tries for each row before hit-and-run.
REJECTION_TRIES = 4


class Space:
    """A definition's parameters and constraints, with some values held `fixed`.

    A row is *legal* when it is exactly what `encode` gives for a point of the space. Holding values changes which rows
    are legal, and never the encoding.
    """

    def __init__(self, definition: Definition, fixed: Point | None = None) -> None:
        self.definition = definition
        self.fixed = fixed or {}
        self.axes: dict[str, Axis] = {}
        self.width = 0
        for parameter in definition.parameters:
            is_fidelity = definition.fidelity is not None and definition.fidelity.parameter == parameter.name
            axis = self.axes[parameter.name] = axis_for(parameter, self.width, is_fidelity=is_fidelity)
            self.width += axis.width
        self.free = [axis for name, axis in self.axes.items() if name not in self.fixed and axis.size != 1]
        self.discrete = [axis for axis in self.free if axis.size]
        self.continuous = self.mask([axis for axis in self.free if not axis.size])
        self.ordered = self.mask([axis for axis in self.free if not isinstance(axis, OneHot)])
        self._coarse = [axis for axis in self.free if isinstance(axis, Range) and axis.is_coarse]
        self._held = {name: axis.spread(np.zeros(1)) for name, axis in self.axes.items() if axis.size == 1}
        self._held |= {name: self.axes[name].encode([value]) for name, value in self.fixed.items()}
        self._conditions = [
            (self.axes[parameter.name], [self._condition(name, values) for name, values in parameter.when.items()])
            for parameter in definition.parents_first
            if parameter.when
        ]
        self._forbidden = [
            [self._condition(name, values) for name, values in each.items()] for each in definition.forbidden
        ]
        rules, named = definition.parameter_constraints, definition.constrained
        bound = [axis for name, axis in self.axes.items() if name in named and not isinstance(axis, OneHot)]
        self.switches = self.ancestors(named)
        """The parameters that decide which of the constrained ones are active, parents first."""
        active = self.active if self.switches else None
        self.polytope = Polytope(rules, definition.at_most, bound, set(self.fixed), active) if named else None

    def ancestors(self, names: Set[str]) -> list[Axis]:
        found: set[str] = set()
        for parameter in reversed(self.definition.parents_first):
            if parameter.name in names or parameter.name in found:
                found.update(parameter.when or ())
        return [self.axes[each.name] for each in self.definition.parents_first if each.name in found]

    def _condition(self, name: str, values: list) -> tuple[Axis, Array]:
        parent = self.axes[name]
        return parent, parent.indices(parent.encode(values))

    def depends_on(self, axis: Axis) -> bool:
        """Whether a condition or a forbidden combination names it."""
        rules = [conditions for _, conditions in self._conditions] + self._forbidden
        return any(named is axis for rule in rules for named, _ in rule)

    def holding(self, fixed: Point) -> "Space":
        return Space(self.definition, self.fixed | fixed) if fixed else self

    def mask(self, axes: Sequence[Axis]) -> Mask:
        """Which columns belong to these axes."""
        mask = np.zeros(self.width, dtype=bool)
        for axis in axes:
            mask[axis.columns] = True
        return mask

    def encode(self, points: Sequence[Point]) -> Array:
        """`len(points) x width`. A value beyond its range lands outside [0, 1]."""
        return np.hstack(
            [axis.encode([point.get(name, ABSENT) for point in points]) for name, axis in self.axes.items()]
        )

    def decode(self, rows: Array) -> list[Point]:
        """The nearest point to each row. It meets the constraints if the row was legal."""
        columns = [axis.decode(rows[:, axis.columns]) for axis in self.axes.values()]
        points = [dict(zip(self.axes, values, strict=True)) | self.fixed for values in zip(*columns, strict=True)]
        return [self.definition.active(point) for point in points] if self._conditions else points

    def admits(self, point: Point) -> bool:
        """The exact check of a decoded point against the constraints."""
        return self.definition.admits(point)

    def keys(self, rows: Array) -> list[bytes]:
        """Equal for rows that are the same point."""
        return [row.tobytes() for row in rows.round(KEY_DECIMALS) + 0.0]

    def active(self, rows: Array) -> Mask:
        """For each row and column, whether its parameter is switched on."""
        active = np.ones(rows.shape, dtype=bool)
        for axis, conditions in self._conditions:
            for parent, indices in conditions:
                met = active[:, parent.columns.start] & np.isin(parent.indices(rows[:, parent.columns]), indices)
                active[:, axis.columns] &= met[:, None]
        return active

    def _permitted(self, rows: Array) -> Mask:
        """Which snapped rows are no forbidden combination."""
        permitted = np.ones(len(rows), dtype=bool)
        if self._forbidden:
            active, named = self.active(rows), {axis for each in self._forbidden for axis, _ in each}
            found = {
                axis: np.where(active[:, axis.columns.start], axis.indices(rows[:, axis.columns]), -1) for axis in named
            }
            for combination in self._forbidden:
                permitted &= ~np.all([np.isin(found[axis], indices) for axis, indices in combination], axis=0)
        return permitted

    def _without_forbidden(self, rows: Array) -> Array:
        return rows[self._permitted(rows)] if self._forbidden else rows

    def within_rules(self, rows: Array) -> Array:
        """The legal ones among snapped rows."""
        return self._without_forbidden(rows[self.polytope.holds(rows)] if self.polytope else rows)

    def snapped(self, rows: Array) -> Array:
        """The rows inside the cube, on the grids, with held and inactive values set. Constraints are not looked at."""
        rows = np.clip(rows, 0, 1)
        for axis in self.discrete:
            rows[:, axis.columns] = axis.from_indices(axis.indices(rows[:, axis.columns]))
        for coarse in self._coarse:
            rows[:, coarse.columns] = coarse.from_numbers(coarse.numbers(rows[:, coarse.columns]))
        for name, block in self._held.items():
            rows[:, self.axes[name].columns] = block
        if self._conditions:
            active = self.active(rows)
            for axis, _ in self._conditions:
                rows[~active[:, axis.columns.start], axis.columns] = axis.inactive
        return rows

    def legal(self, rows: Array) -> Array:
        """Legal rows near these. Rows that cannot be made to meet the constraints are dropped."""
        if not self.polytope:
            return self.within_rules(self.snapped(rows))
        rows = np.clip(rows, 0, 1)
        for name, block in self._held.items():
            rows[:, self.axes[name].columns] = block
        rows = self.snapped(self.polytope.repaired(rows))
        if self.switches and (broken := ~self.polytope.holds(rows)).any():
            # The repair may have moved a switch, and so changed the sums.
            rows[broken] = self.snapped(self.polytope.repaired(rows[broken]))
        return self.within_rules(rows)

    def contains(self, rows: Array) -> Mask:
        """Which rows are legal as they are."""
        inside = np.abs(self.snapped(rows) - rows).max(axis=1) <= 10.0**-KEY_DECIMALS
        if self.polytope:
            # The exact check forgives more rounding than the polytope does.
            doubtful = np.flatnonzero(inside & ~self.polytope.holds(rows))
            inside[doubtful] = [self.admits(point) for point in self.decode(rows[doubtful])]
        return inside & self._permitted(rows)

    def spread(self, uniform: Array) -> Array:
        """Uniform numbers, one column for each parameter, as snapped rows."""
        blocks = [axis.spread(column) for axis, column in zip(self.axes.values(), uniform.T, strict=True)]
        return self.snapped(np.hstack(blocks))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Random legal rows: `count` of them, or fewer under constraints that are hard to meet."""
        return self._without_forbidden(self._sample(count * (REJECTION_TRIES if self._forbidden else 1), rng))[:count]

    def _sample(self, count: int, rng: np.random.Generator) -> Array:
        if not self.polytope:
            return self.spread(rng.random((count, len(self.axes))))
        rows = self.spread(rng.random((REJECTION_TRIES * count, len(self.axes))))
        met = self.polytope.holds(rows)
        if (missing := count - met.sum()) <= 0:
            return rows[met][:count]
        scattered = self.polytope.scattered(rows[~met][: max(missing, 8)], ~self.mask(self.switches), rng)
        return np.vstack([rows[met], self.legal(scattered)])[:count]

    @cached_property
    def combinations(self) -> float:
        """At least the number of points; infinite when a free parameter is continuous."""
        return math.prod(float(axis.size or math.inf) for axis in self.free)

    @cached_property
    def grid(self) -> Array:
        """Every legal row of a space with few `combinations`."""
        count = int(self.combinations)
        rows = np.zeros((count, self.width))
        remaining = np.arange(count, dtype=float)
        for axis in self.free:
            remaining, indices = np.divmod(remaining, axis.size or 1)
            rows[:, axis.columns] = axis.from_indices(indices)
        rows = self.snapped(rows)
        return self.within_rules(np.unique(rows, axis=0) if self._conditions else rows)

    def neighbours(self, rows: Array, rng: np.random.Generator) -> Array:
        """Legal rows that differ from one of these in a discrete value or an ingredient, and as constraints need."""
        found = [self.polytope.swapped(rows, NEIGHBOURING_CHOICES, rng) if self.polytope else rows[:0]]
        for axis in self.discrete:
            size = axis.size or 1
            if isinstance(axis, OneHot):
                moves = 1 + rng.permutation(size - 1)[:NEIGHBOURING_CHOICES]
            else:
                strides = 2.0 ** np.arange(min(math.ceil(math.log2(size)), 5))
                moves = np.concatenate([strides, -strides])
            indices = (axis.indices(rows[:, axis.columns])[:, None] + moves).ravel()
            indices = indices % size if isinstance(axis, OneHot) else indices
            on_axis = (indices >= 0) & (indices < size)
            moved = np.repeat(rows, len(moves), axis=0)[on_axis]
            moved[:, axis.columns] = axis.from_indices(indices[on_axis])
            if self.polytope:
                moved = self.polytope.projected(self.snapped(moved), ~self.mask([axis]))
            found.append(moved)
        return self.legal(np.vstack(found))
