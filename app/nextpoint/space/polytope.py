"""Linear parameter constraints over rows of the unit cube.

They are linear in the user's units, not in the cube, so the work is done on *shares*: each constrained parameter's
value scaled linearly to [0, 1].
"""

import numpy as np

from nextpoint.space.axes import Array, Ladder, Mask, Range
from nextpoint.spec.definition import ParameterConstraint

# Both are relative to the size of a constraint's terms.
TOLERANCE = 1e-12
# Projections land this far inside an inequality, so that the user's own sum meets it too.
MARGIN = 1e-14
SWEEPS = 40
# A projection frees its variables again this often, in case two constraints have pinned the wrong ones.
RELEASE_EVERY = 10


class Polytope:
    def __init__(self, rules: list[ParameterConstraint], axes: list[Range | Ladder], held: set[str]) -> None:
        self.axes = axes
        self.columns = np.array([axis.columns.start for axis in axes])
        self.low = np.array([axis.low for axis in axes])
        self.span = np.array([axis.high - axis.low for axis in axes])
        self.free = np.array([axis.parameter.name not in held for axis in axes]) & (self.span > 0)
        self.discrete = np.array([axis.size is not None for axis in axes])
        self.equal = np.array([rule.op == "==" for rule in rules])
        signs = np.array([-1.0 if rule.op == ">=" else 1.0 for rule in rules])
        weights = np.array([[rule.weights.get(axis.parameter.name, 0.0) for axis in axes] for rule in rules])
        bounds = np.array([rule.bound for rule in rules])
        size = np.abs(weights * self.span).max(axis=1)
        size = np.where(size > 0, size, np.maximum(np.abs(bounds), np.finfo(float).tiny))
        self.matrix = weights * self.span * (signs / size)[:, None]
        self.bounds = (bounds - weights @ self.low) * signs / size
        self._offsets = np.abs(weights) @ np.abs(self.low) / size + np.abs(self.bounds)

    def shares(self, rows: Array) -> Array:
        numbers = np.column_stack([axis.numbers(rows[:, axis.columns.start]) for axis in self.axes])
        return (numbers - self.low) / np.where(self.span > 0, self.span, 1)

    def placed(self, rows: Array, shares: Array) -> Array:
        """A copy of the rows with these shares."""
        numbers = self.low + np.where(shares > 1 - 10 * MARGIN, 1, shares) * self.span
        rows = rows.copy()
        for index in np.flatnonzero(self.free):
            rows[:, self.columns[index]] = np.clip(self.axes[index].from_numbers(numbers[:, index]), 0, 1)
        return rows

    def holds(self, rows: Array) -> Mask:
        shares = self.shares(rows)
        excess = shares @ self.matrix.T - self.bounds
        return (np.where(self.equal, np.abs(excess), excess) <= TOLERANCE * self._terms(shares)).all(axis=1)

    def _terms(self, shares: Array) -> Array:
        return shares @ np.abs(self.matrix.T) + self._offsets

    def projected(self, rows: Array, movable: Mask) -> Array:
        """The nearest rows that meet the constraints, changing only `movable` columns and ignoring grids."""
        shares = self.shares(rows)
        return self.placed(rows, self._project(shares, self._mobility(shares) * movable[self.columns]))

    def repaired(self, rows: Array) -> Array:
        """Nearby rows on the grids that meet the constraints. Some may still miss them: ask `holds`."""
        shares = self.shares(rows)
        mobility = self._mobility(shares)
        shares = self._project(shares, mobility)
        # One grid at a time, so that the others can make up for each rounding.
        for index in np.flatnonzero(self.discrete & self.free):
            axis = self.axes[index]
            unit = axis.from_numbers(self.low[index] + shares[:, index] * self.span[index])
            on_grid = axis.from_indices(axis.indices(unit[:, None]))[:, 0]
            shares[:, index] = (axis.numbers(on_grid) - self.low[index]) / self.span[index]
            mobility[:, index] = 0
            shares = self._project(shares, mobility)
        return self.placed(rows, shares)

    def scattered(self, rows: Array, rng: np.random.Generator) -> Array:
        """The rows, with the constrained values redrawn about uniformly from the polytope by hit-and-run."""
        count, width = len(rows), len(self.axes)
        edge = self._project(self.shares(rows), np.tile(self.free.astype(float), (count, 1)))
        shares = np.tile(edge.mean(axis=0), (count, 1))
        level = self.matrix[self.equal] * self.free
        along = np.diag(self.free.astype(float)) - np.linalg.pinv(level) @ level
        walls = np.vstack([self.matrix[~self.equal], np.eye(width), -np.eye(width)])
        limits = np.concatenate([self.bounds[~self.equal], np.ones(width), np.zeros(width)])
        reach = np.ptp(edge, axis=0) + 1e-3
        for _ in range(min(4 * width, 60)):
            direction = (rng.standard_normal((count, width)) * reach) @ along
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

    def _project(self, shares: Array, mobility: Array) -> Array:
        """An active-set projection of every row at once (Michelot's algorithm when there is one constraint)."""
        shares = shares.copy()
        binding = np.zeros((len(shares), len(self.bounds)), dtype=bool)
        moving = mobility.copy()
        for sweep in range(SWEEPS):
            margin = MARGIN * self._terms(shares)
            excess = shares @ self.matrix.T - self.bounds
            broken = np.where(self.equal, np.abs(excess) > margin, excess > -margin / 2)
            excess += 2 * margin * ~self.equal
            if sweep % RELEASE_EVERY == 0:
                binding[:], moving[:] = self.equal, mobility
            open_rows = np.flatnonzero((broken & (mobility @ np.abs(self.matrix.T) > 0)).any(axis=1))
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
