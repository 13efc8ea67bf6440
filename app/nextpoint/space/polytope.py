"""Linear parameter constraints over rows of the unit cube.

They are linear in the user's units, not in the cube, so the work is done on *shares*: each constrained parameter's
value scaled linearly to [0, 1]. Rows differ in which parameters are active, and so in the bounds on their shares.
Under `at_most`, a row keeps its greatest shares, and its others are held at zero while it moves.
"""

from collections.abc import Callable

import numpy as np

from nextpoint.space.axes import Array, Ladder, Mask, Range
from nextpoint.spec.definition import ParameterConstraint
from nextpoint.spec.exclusions import AtMost

# Both are relative to the size of a constraint's terms.
TOLERANCE = 1e-12
# Projections land this far inside an inequality, so that the user's own sum meets it too.
MARGIN = 1e-14
# A projection spreads what is missing over every part of a mixture. A share below this is none: nobody could weigh it.
TRACE = 1e-6
SWEEPS = 40
# A projection frees its variables again this often, in case two constraints have pinned the wrong ones.
RELEASE_EVERY = 10


class Polytope:
    def __init__(
        self,
        rules: list[ParameterConstraint],
        at_most: list[AtMost],
        axes: list[Range | Ladder],
        held: set[str],
        active: Callable[[Array], Mask] | None,
    ) -> None:
        """`active` gives the columns that are switched on in each row. None when the constrained ones always are."""
        self._active = active
        self.axes = axes
        self.columns = np.array([axis.columns.start for axis in axes])
        self.low = np.array([axis.low for axis in axes])
        self.span = np.array([axis.high - axis.low for axis in axes])
        self.free = np.array([axis.parameter.name not in held for axis in axes]) & (self.span > 0)
        self.discrete = np.array([axis.size is not None for axis in axes])
        names = [axis.parameter.name for axis in axes]
        self.limits = [(np.array(list(map(names.index, rule.parameters))), rule.nonzero) for rule in at_most]
        """For each `at_most`: the numbers of its axes, and how many of them may be above zero."""
        # The arrays need one row at least, and 0 <= 1 always holds.
        rules = rules or [ParameterConstraint(weights={names[0]: 0}, op="<=", bound=1)]
        self.equal = np.array([rule.op == "==" for rule in rules])
        signs = np.array([-1.0 if rule.op == ">=" else 1.0 for rule in rules])
        weights = np.array([[rule.weights.get(axis.parameter.name, 0.0) for axis in axes] for rule in rules])
        bounds = np.array([rule.bound for rule in rules])
        size = np.abs(weights * self.span).max(axis=1)
        constant = np.abs(bounds) + np.abs(weights) @ np.abs(self.low)
        size = np.where(size > 0, size, np.maximum(constant, np.finfo(float).tiny))
        self.matrix = weights * self.span * (signs / size)[:, None]
        self._bounds = (bounds - weights @ self.low) * signs / size
        self._lows = weights * self.low * (signs / size)[:, None]
        self._named = np.array([[axis.parameter.name in rule.weights for axis in axes] for rule in rules])
        self._offsets = np.abs(weights) @ np.abs(self.low) / size + np.abs(self._bounds)
        counted = np.isin(names, [name for rule in at_most for name in rule.parameters])
        self._ingredients = self.free & ~self.discrete & (self.low == 0) & (counted | self._named[self.equal].any(0))

    def active(self, rows: Array) -> Mask:
        """Rows by axes."""
        return self._active(rows)[:, self.columns] if self._active else np.ones((len(rows), len(self.axes)), bool)

    def bounds(self, active: Mask) -> Array:
        """Rows by constraints. An inactive parameter has the share 0, which stands for its low end and not for 0."""
        return np.where(active @ self._named.T, self._bounds + ~active @ self._lows.T, 0)

    def shares(self, rows: Array) -> Array:
        numbers = np.column_stack([axis.numbers(rows[:, axis.columns.start]) for axis in self.axes])
        return (numbers - self.low) / np.where(self.span > 0, self.span, 1) * self.active(rows)

    def placed(self, rows: Array, shares: Array) -> Array:
        """A copy of the rows with these shares."""
        numbers = self.low + np.where(shares > 1 - 10 * MARGIN, 1, shares) * self.span
        rows, active = rows.copy(), self.active(rows)
        for index in np.flatnonzero(self.free):
            on = active[:, index]
            rows[on, self.columns[index]] = np.clip(self.axes[index].from_numbers(numbers[on, index]), 0, 1)
        return rows

    def holds(self, rows: Array) -> Mask:
        return self._met(self.shares(rows), self.active(rows))

    def _met(self, shares: Array, active: Mask) -> Mask:
        excess = shares @ self.matrix.T - self.bounds(active)
        met = (np.where(self.equal, np.abs(excess), excess) <= TOLERANCE * self._terms(shares)).all(axis=1)
        for members, most in self.limits:
            met &= self.above_zero(shares, active)[:, members].sum(axis=1) <= most
        return met

    def above_zero(self, shares: Array, active: Mask) -> Mask:
        return active & ((shares > 0) | (self.low > 0))

    def _sparse(self, rows: Array) -> tuple[Array, Mask, Mask]:
        """The shares with the least ones of each `at_most` at zero; which are active; and which may still move."""
        shares, active = self.shares(rows), self.active(rows)
        movable, may_vanish = active.copy(), self.free & (self.low == 0)
        for members, most in self.limits:
            stuck = np.where(self.above_zero(shares, active), np.inf, -np.inf)
            ranks = np.argsort(-np.where(may_vanish & movable, shares, stuck)[:, members], axis=1, kind="stable")
            np.put_along_axis(movable, members[ranks[:, most:]], False, axis=1)
            shares = np.where(may_vanish & ~movable, 0, shares)
        return shares, active, movable

    def swapped(self, rows: Array, count: int, rng: np.random.Generator) -> Array:
        """For each row and `at_most`, up to `count` rows in which an absent ingredient takes a present one's place."""
        found = [rows[:0]]
        for row, shares in zip(rows, self.shares(rows), strict=True):
            for members, _ in self.limits:
                free = members[self.free[members]]
                pairs = np.array([(old, new) for old in free[shares[free] > 0] for new in free[shares[free] == 0]], int)
                old, new = rng.permutation(pairs.reshape(-1, 2))[:count].T
                moved, each = np.tile(shares, (len(old), 1)), np.arange(len(old))
                moved[each, new], moved[each, old] = shares[old], 0
                found.append(self.placed(np.tile(row, (len(old), 1)), moved))
        return np.vstack(found)

    def _terms(self, shares: Array) -> Array:
        return shares @ np.abs(self.matrix.T) + self._offsets

    def projected(self, rows: Array, movable: Mask) -> Array:
        """The nearest rows that meet the constraints, changing only `movable` columns and ignoring grids."""
        shares, active, present = self._sparse(rows)
        mobility = self._mobility(shares) * (present & movable[self.columns])
        return self.placed(rows, self._project(shares, mobility, self.bounds(active)))

    def repaired(self, rows: Array) -> Array:
        """Nearby rows on the grids that meet the constraints. Some may still miss them: ask `holds`."""
        shares, active, present = self._sparse(rows)
        mobility, bounds = self._mobility(shares) * present, self.bounds(active)
        shares = self._project(shares, mobility, bounds)
        # One grid at a time, so that the others can make up for each rounding.
        for index in np.flatnonzero(self.discrete & self.free):
            axis = self.axes[index]
            unit = axis.from_numbers(self.low[index] + shares[:, index] * self.span[index])
            on_grid = axis.from_indices(axis.indices(unit[:, None]))[:, 0]
            shares[:, index] = (axis.numbers(on_grid) - self.low[index]) / self.span[index] * active[:, index]
            mobility[:, index] = 0
            shares = self._project(shares, mobility, bounds)
        absent = self._ingredients & (shares < TRACE)
        if len(traced := np.flatnonzero((absent & (shares > 0)).any(axis=1))):
            clean = self._project((shares * ~absent)[traced], (mobility * ~absent)[traced], bounds[traced])
            shares[traced] = np.where(self._met(clean, active[traced])[:, None], clean, shares[traced])
        return self.placed(rows, shares)

    def scattered(self, rows: Array, movable: Mask, rng: np.random.Generator) -> Array:
        """The rows, with the `movable` constrained values redrawn about uniformly from the polytope by hit-and-run."""
        count, width = len(rows), len(self.axes)
        shares, active, present = self._sparse(rows)
        free, bounds = present & self.free & movable[self.columns], self.bounds(active)
        edge = self._project(shares, free.astype(float), bounds)
        # Rows with the same parameters active lie in one polytope, and start from one point inside it.
        kinds, kind_of = np.unique(free, axis=0, return_inverse=True)
        centres = np.array([edge[kind_of == kind].mean(axis=0) for kind in range(len(kinds))])
        shares = np.where(free, centres[kind_of], edge)
        level = self.matrix[self.equal] * kinds[:, None, :]
        across = np.linalg.pinv(level)[kind_of]
        walls = np.vstack([self.matrix[~self.equal], np.eye(width), -np.eye(width)])
        limits = np.hstack([bounds[:, ~self.equal], np.ones((count, width)), np.zeros((count, width))])
        reach = np.ptp(edge, axis=0) + 1e-3
        for _ in range(min(4 * width, 60)):
            direction = rng.standard_normal((count, width)) * reach * free
            direction -= np.einsum("rac,rc->ra", across, direction @ self.matrix[self.equal].T) * free
            rate, room = direction @ walls.T, np.maximum(limits - shares @ walls.T, 0)
            with np.errstate(divide="ignore", invalid="ignore"):
                ahead = np.where(rate > TOLERANCE, room / rate, np.inf).min(axis=1)
                behind = np.where(rate < -TOLERANCE, room / rate, -np.inf).max(axis=1)
                stride = np.nan_to_num(behind + rng.random(count) * (ahead - behind), posinf=0, neginf=0)
            shares = shares + stride[:, None] * direction
        return self.placed(rows, np.clip(shares, 0, 1))

    def _mobility(self, shares: Array) -> Array:
        """Squared share per unit of the cube, so that "nearest" means nearest in the cube."""
        mobility = np.tile(self.free.astype(float), (len(shares), 1))
        for index in np.flatnonzero(self.free):
            axis = self.axes[index]
            if isinstance(axis, Range) and axis.parameter.log:
                rate = (shares[:, index] + axis.low / self.span[index]) * np.log(axis.high / axis.low)
                mobility[:, index] = np.maximum(rate**2, 1e-6)
        return mobility

    def _project(self, shares: Array, mobility: Array, bounds: Array) -> Array:
        """An active-set projection of every row at once (Michelot's algorithm when there is one constraint)."""
        shares = shares.copy()
        binding = np.zeros(bounds.shape, dtype=bool)
        moving, movable = mobility.copy(), mobility @ np.abs(self.matrix.T) > 0
        released = np.full(shares.shape, np.nan)
        for sweep in range(SWEEPS):
            margin = MARGIN * self._terms(shares)
            excess = shares @ self.matrix.T - bounds
            broken = np.where(self.equal, np.abs(excess) > margin, excess > -margin / 2)
            excess += 2 * margin * ~self.equal
            if sweep % RELEASE_EVERY == 0:
                # A row that is back where the last release found it would only go round again.
                changed, released = (shares != released).any(axis=1, keepdims=True), shares.copy()
                binding[:], moving[:] = self.equal, mobility
            open_rows = np.flatnonzero((broken & movable & changed).any(axis=1))
            if not len(open_rows):
                break
            binding |= broken
            normals = self.matrix * binding[open_rows, :, None]
            pulls = normals * moving[open_rows, None, :]
            gram = pulls @ normals.transpose(0, 2, 1)
            ridge = np.einsum("rii->ri", gram)
            ridge += np.where(ridge > 0, ridge * 1e-15, 1)
            force = np.linalg.solve(gram, (excess * binding)[open_rows, :, None])
            moved = shares[open_rows] - (force * pulls).sum(axis=1)
            shares[open_rows] = np.clip(moved, 0, 1)
            moving[open_rows] *= shares[open_rows] == moved
        return shares
