"""Maximising an acquisition over a mixed, conditional and constrained space."""

from collections.abc import Set
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction

from nextpoint.engine.optim.ascent import ascend
from nextpoint.engine.optim.screening import screened
from nextpoint.space import Space
from nextpoint.space.axes import Array, Described, Mask, OneHot
from nextpoint.spec.rationale import Search

# A grid with more values than this is climbed as if continuous before its neighbours are searched.
FINE_GRID = 12
# The range of step sizes, in the unit cube, at which candidates are scattered around promising rows.
SCATTER = (0.003, 0.3)
# Scattering moves about this many parameters at a time (Regis and Shoemaker 2013).
MOVED = 10
# Rows for each call, which bounds the memory that Monte Carlo acquisitions take.
CHUNK = 256
# Of a library that has been screened, this many rows are kept. The later points of a batch are sought among them.
SHORTLIST = 512


@dataclass(frozen=True, slots=True)
class Effort:
    candidates: int = 512
    """Random rows to score. A space with up to four times as many points is scored whole."""
    starts: int = 8
    """How many of the best candidates are improved."""
    steps: int = 25
    """Gradient steps."""
    hops: int = 4
    """Rounds of moves to discrete neighbours."""
    gradient: bool = True
    """Else each four steps are a round of ever closer random moves."""

    @property
    def sweeps(self) -> bool:
        """Whether it screens a library."""
        return self.candidates >= SHORTLIST and self.hops > 0 and self.gradient


THOROUGH = Effort()
BRIEF = Effort(candidates=96, starts=4, steps=8, hops=2)


class Box(NamedTuple):
    """Bounds on the ordered columns. Grids and constraints take precedence over it."""

    low: Array
    high: Array


class Ranking(NamedTuple):
    """Every legal, untried row that a search scored, best first."""

    rows: Array
    values: Array

    def drawn(self, rng: np.random.Generator) -> Array:
        """The rows, drawn without replacement in proportion to the exponential of their values."""
        return self.rows[np.argsort(-self.values - rng.gumbel(size=len(self.values)), kind="stable")]


class Proposal(NamedTuple):
    """What the search for one suggestion came to, and how."""

    rows: Array
    """Legal rows, in the order in which to take them."""
    search: Search
    acquisition: AcquisitionFunction | None = None
    """Given when the first row maximises it."""
    box: Box | None = None


@torch.no_grad()
def evaluate(acquisition: AcquisitionFunction, x: Array) -> Array:
    """At each of `rows x columns`, on its own."""
    chunks = [x[start : start + CHUNK, None] for start in range(0, len(x), CHUNK)]
    return np.concatenate([[], *(acquisition(torch.tensor(chunk)).numpy() for chunk in chunks)])


def evaluate_with_gradient(acquisition: AcquisitionFunction, x: Array) -> tuple[Array, Array]:
    X = torch.from_numpy(x[:, None]).requires_grad_()
    values = acquisition(X)
    gradients = torch.autograd.grad(values, X, torch.ones_like(values))[0].numpy()[:, 0]
    return values.detach().numpy(), np.where(np.isfinite(gradients), gradients, 0)


def maximize(
    acquisition: AcquisitionFunction,
    space: Space,
    rng: np.random.Generator,
    *,
    around: Array | None = None,
    tried: Set[bytes] = frozenset(),
    effort: Effort = THOROUGH,
    box: Box | None = None,
) -> Ranking:
    """`around` holds promising rows to look near. `tried` holds the `Space.keys` of rows to leave out."""
    search = _Search(acquisition, space, rng, tried, effort, box)
    if space.combinations <= 4 * effort.candidates:
        search.scored(space.grid)
    else:
        search.improve(search.starts(around))
        for axis in libraries(space) if effort.sweeps else ():
            search.sweep(axis, around)
    return search.ranking()


def libraries(space: Space) -> list[Described]:
    """The free categoricals with too many choices for random moves to find the best."""
    return [axis for axis in space.discrete if isinstance(axis, Described) and axis.size > SHORTLIST]


def smooth_columns(space: Space) -> Mask:
    """Those of the free parameters that are continuous or finely stepped."""
    return space.ordered & space.mask([axis for axis in space.free if (axis.size or np.inf) > FINE_GRID])


class _Search:
    def __init__(
        self,
        acquisition: AcquisitionFunction,
        space: Space,
        rng: np.random.Generator,
        tried: Set[bytes],
        effort: Effort,
        box: Box | None,
    ) -> None:
        self.acquisition, self.space, self.rng, self.tried, self.effort = acquisition, space, rng, tried, effort
        self.low = np.where(space.ordered, np.clip(box.low, 0, 1), 0) if box else np.zeros(space.width)
        self.high = np.where(space.ordered, np.clip(box.high, 0, 1), 1) if box else np.ones(space.width)
        self.smooth = smooth_columns(space)
        self.seen = [Ranking(np.empty((0, space.width)), np.empty(0))]

    def scored(self, rows: Array) -> Ranking:
        """Scores the untried ones among these legal rows, and remembers them."""
        if self.tried:
            rows = rows[np.array([key not in self.tried for key in self.space.keys(rows)], dtype=bool)]
        self.seen.append(ranked(rows, evaluate(self.acquisition, rows)))
        return self.seen[-1]

    def ranking(self) -> Ranking:
        return ranked(np.vstack([each.rows for each in self.seen]), np.concatenate([each.values for each in self.seen]))

    def starts(self, around: Array | None) -> Array:
        """The best of some random rows, and of as many near the promising ones."""
        count, starts = self.effort.candidates, self.effort.starts
        near = around is not None and len(around) > 0
        anywhere = self.space.sample(count // 2 if near else count, self.rng)
        if self.low.any() or (self.high < 1).any():
            anywhere = self.space.legal(self.low + anywhere * (self.high - self.low))
        far = self.scored(anywhere).rows
        if around is None or not near:
            return far[:starts]
        nearby = self.scored(np.vstack([self.inside(around), self.scattered(around, count // 2, SCATTER)])).rows
        return np.vstack([self.distinct(nearby, (starts + 1) // 2), far[: starts // 2]])

    def distinct(self, rows: Array, count: int) -> Array:
        rows = rows[: 8 * count]
        keys = self.space.keys(rows)
        return rows[sorted(map(keys.index, set(keys)))[:count]]

    def inside(self, rows: Array) -> Array:
        return self.space.legal(np.clip(rows, self.low, self.high))

    def scattered(self, centres: Array, count: int, sizes: tuple[float, float]) -> Array:
        space, rng = self.space, self.rng
        rows = centres[rng.integers(len(centres), size=count)]
        size = sizes[0] * (sizes[1] / sizes[0]) ** rng.random((count, 1))
        moved = space.ordered & (rng.random(rows.shape) < MOVED / max(len(space.free), 1))
        rows += moved * size * (self.high - self.low) * rng.standard_normal(rows.shape)
        for axis in space.discrete:
            if isinstance(axis, OneHot) or not self.smooth[axis.columns.start]:
                redrawn = np.flatnonzero(rng.random(count) < 1 / (1 + len(space.discrete)))
                rows[redrawn, axis.columns] = axis.spread(rng.random(len(redrawn)))
        return self.inside(rows)

    def improve(self, starts: Array) -> None:
        if not len(starts):
            return
        leaders = self.climbed(starts)
        if not (self.space.discrete or self.space.definition.at_most):
            return
        before = self.ranking().values[0]
        for _ in range(self.effort.hops):
            best = self.ranking().values[0]
            hopped = self.scored(self.space.neighbours(leaders, self.rng))
            leaders = self.distinct(hopped.rows, self.effort.starts // 2 + 1)
            if not len(leaders) or hopped.values[0] <= best:
                break
        if self.space.continuous.any() and self.ranking().values[0] > before:
            self.climbed(self.distinct(self.ranking().rows, 2))

    def sweep(self, axis: Described, around: Array | None) -> None:
        """Screens the choices with the other values of the best row so far, and then improves those."""
        if not len(leader := self.ranking().rows[:1]) or not self.space.active(leader)[0, axis.columns.start]:
            return

        def rows_of(choices: Array) -> Array:
            rows = np.repeat(leader, len(choices), axis=0)
            rows[:, axis.columns] = choices
            return self.space.legal(rows) if self.space.depends_on(axis) else rows

        def score(choices: Array) -> tuple[Array, Array]:
            rows = rows_of(choices)
            return rows[:, axis.columns], evaluate(self.acquisition, rows)

        near = (leader if around is None or not len(around) else around)[0, axis.columns]
        best = screened(axis.table, score, near, self.rng)[: SHORTLIST + len(self.tried)]
        self.climbed(self.distinct(self.scored(rows_of(best)).rows, self.effort.starts))

    def climbed(self, starts: Array) -> Array:
        """Improves the continuous and finely stepped values, and returns the legal rows reached."""
        if not (self.smooth.any() and self.effort.steps and len(starts)):
            return starts
        if not self.effort.gradient:
            for size in np.geomspace(0.1, 0.002, max(self.effort.steps // 4, 1)):
                self.scored(self.scattered(starts, 16 * len(starts), (size / 2, size * 2)))
                starts = self.distinct(self.ranking().rows, len(starts))
            return starts
        columns, polytope = self.smooth, self.space.polytope
        movable = self.space.active(starts)[:, columns]

        def whole(part: Array) -> Array:
            rows = starts.copy()
            rows[:, columns] = part
            return rows

        def project(part: Array) -> Array:
            return polytope.projected(whole(part), columns)[:, columns] if polytope else part

        def function(part: Array) -> tuple[Array, Array]:
            values, gradients = evaluate_with_gradient(self.acquisition, whole(part))
            gradients = gradients[:, columns] * movable
            if polytope:
                # The part of the gradient that the constraints let through.
                nudge = 1e-6 / (np.linalg.norm(gradients, axis=1, keepdims=True) + 1e-30)
                gradients = (project(part + nudge * gradients) - part) / nudge
            return np.where(np.isnan(values), -np.inf, values), gradients

        low, high = self.low[columns], self.high[columns]
        stride = 0.05 * float((high - low).mean())
        reached, _ = ascend(
            function,
            starts[:, columns],
            low,
            high,
            steps=self.effort.steps,
            stride=stride,
            tolerance=1e-3,
            project=project,
        )
        rows = self.space.legal(whole(reached))
        self.scored(rows)
        return rows


def ranked(rows: Array, values: Array) -> Ranking:
    order = np.argsort(-values, kind="stable")
    return Ranking(rows[order], values[order])
