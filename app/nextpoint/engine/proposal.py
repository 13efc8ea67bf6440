"""Searching the acquisition for one suggestion, as the method's optimiser says."""

from collections.abc import Set
from copy import copy
from dataclasses import replace

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction
from scipy.spatial.distance import cdist
from torch import Tensor

from nextpoint.engine.acquisition.building import ELIGIBILITY, Utility, cautious_value, likely_rows, weighted
from nextpoint.engine.acquisition.context import PROMISING, Context
from nextpoint.engine.acquisition.hypervolume import LogHypervolumeImprovement
from nextpoint.engine.models.posteriors import moments
from nextpoint.engine.optim.search import (
    BRIEF,
    SHORTLIST,
    Box,
    Effort,
    Proposal,
    Ranking,
    evaluate,
    libraries,
    maximize,
    ranked,
    smooth_columns,
)
from nextpoint.space import Space
from nextpoint.space.axes import Array

# From this many points on, some suggestions stay in a trust region. On a front its radius is fixed.
LOCAL_FROM, LEAST_RADIUS, FRONT_RADIUS = 10, 1e-3, 0.15
# A trust region whose best log acquisition is below this has nothing left to give.
SPENT = -10.0
# An optimum on an edge or in a corner is soon known, and would draw every further trial to its side. So a row this near
# to a result gives way to the best lonely one, unless it may gain NEGLIGIBLE times the results' range. A latent
# deviation under RESOLUTION is the nugget's doing. One trial in RETRY_EVERY goes there, in case the model is wrong.
NEAR_REPEAT, NEGLIGIBLE, RESOLUTION, RETRY_EVERY = 0.05, 1e-8, 3e-4, 8
ON_BOUNDARY = 0.005
# The search also looks near this many of the related experiments' best results.
RELATED_HINTS = 5
# The loneliest of a few rows is taken. More would push the points into the corners.
LONELY = Effort(candidates=64, steps=0, hops=0)
UNCLIMBED = Effort(candidates=192, steps=0, hops=1)
# How many points at the target are tried at each level of a fidelity.
CONTENDERS = 96
# The leader is run at the target whenever the cheaper trials have cost this many times as much again.
CHECK_EVERY = 2.0


class LogSquaredDistance(AcquisitionFunction):
    """To the nearest of some rows."""

    _log = True

    def __init__(self, rows: Array) -> None:
        super().__init__(None)
        self.rows = torch.tensor(rows)

    def forward(self, X: Tensor) -> Tensor:
        return (torch.cdist(X[..., 0, :], self.rows).amin(dim=-1) ** 2 + 1e-300).log()


class Proposer:
    def __init__(self, context: Context, tried: Set[bytes]) -> None:
        """`tried` holds the keys of the rows that are not to be suggested. The caller adds to it."""
        self.context, self.models, self.tried = context, context.models, tried
        self._maximize = self.models.embedding.maximize if self.models.embedding else maximize
        self._leaders = np.empty((0, self.models.space.width))
        """The best rows of the last search, where the next one looks too."""

    def propose(self, space: Space, effort: Effort, *, drawn: bool, last_trial: bool) -> Proposal:
        """Legal rows for the next suggestion: the best first, or else `drawn` in proportion to the acquisition."""
        context, optimiser, rng = self.context, self.models.method.optimiser, self.context.random()
        if optimiser.kind == "derivative_free":
            effort = replace(effort, gradient=False, candidates=max(effort.candidates // 4, 64), starts=2)
        if optimiser.fidelity_levels:
            return self._across_fidelities(space, rng, effort, drawn, last_trial)
        # Equal results point nowhere.
        if len(context.attained) and not any(np.ptp(each.results.values) for each in context.objectives):
            return Proposal(self._loneliest(space, rng, effort if drawn else LONELY), "lonely")
        utility = Utility(context, space, rng)
        acquisition = weighted(context, utility.logarithm, self.models.method.weights)
        around = self._hints(context, utility)
        box = self._trust_region(space) if optimiser.trust_region and not drawn else None
        has_many = optimiser.trust_region and self.models.objectives[1:]
        if has_many and space.continuous.any() and not (drawn or libraries(space)):
            # Among many objectives a free climb ends in a corner, where doubt alone promises volume.
            effort = BRIEF if box else UNCLIMBED
        found = (
            maximize(acquisition, space, rng, around=around, tried=self.tried, effort=effort, box=box) if box else None
        )
        if not found or found.values.max(initial=-np.inf) < SPENT:
            box = None
            found = self._maximize(acquisition, space, rng, around=around, tried=self.tried, effort=effort)
        self._leaders = found.rows[:SHORTLIST] if libraries(space) else found.rows[: 4 * PROMISING : 4]
        if drawn:
            return Proposal(found.drawn(rng), "drawn")
        if not self._is_futile(context, found.rows[:1]):
            return Proposal(found.rows, "local" if box else "global", acquisition, box)
        lonely = self._elsewhere(space, rng)
        return Proposal(np.vstack([ranked(lonely, evaluate(acquisition, lonely)).rows, found.rows]), "lonely")

    def _elsewhere(self, space: Space, rng: np.random.Generator) -> Array:
        lonely = self._loneliest(space, rng, LONELY)[: LONELY.candidates // 2]
        if not len(stopped := self.models.stopped_rows) or not len(lonely):
            return lonely
        # Nearer to a stopped trial than to any result, it would be stopped too.
        return lonely[cdist(lonely, self.models.rows).min(axis=1) < cdist(lonely, stopped).min(axis=1)]

    def _is_futile(self, context: Context, row: Array) -> bool:
        """Whether it nearly repeats a result on the boundary, where the models leave no hope of a gain.

        Inside the space, such repeats are how an optimum gets its last digits.
        """
        space, results = self.models.target, self.models.at_target(self.models.rows)
        if not (len(row) and len(context.attained) and len(context.taken) % RETRY_EVERY):
            return False
        if not space.polytope and not (np.abs(row - 0.5)[:, smooth_columns(space)] > 0.5 - ON_BOUNDARY).any():
            return False
        if np.abs(results - row).max(axis=1).min() > NEAR_REPEAT:
            return False
        mean, variance = np.hstack([moments(each.model, row) for each in context.objectives])
        least_gains = [NEGLIGIBLE * each.warp.widest for each in context.objectives]
        hope = mean + 3 * np.maximum(np.sqrt(variance) - RESOLUTION, 0)
        return bool((context.gaps(context.attained) - least_gains <= context.gaps(hope[None])).all(axis=1).any())

    def _hints(self, context: Context, utility: Utility) -> Array:
        promising = context.promising()
        theirs = [each.best_rows(self.models.target, RELATED_HINTS) for each in self.models.guides]
        return np.vstack([promising, *theirs, utility.hints(), self._leaders])

    def _loneliest(self, space: Space, rng: np.random.Generator, effort: Effort) -> Array:
        room = weighted(self.context, LogSquaredDistance(space.encode(self.context.taken)), ELIGIBILITY)
        return self._maximize(room, space, rng, around=self._leaders[:0], tried=self.tried, effort=effort).rows

    def _trust_region(self, space: Space) -> Box | None:
        """Every second time, a cube around the best result, twice as wide as its nearest few, so it shrinks with them.

        With several objectives, two times in three, one around a point of the front.
        """
        taken, several = len(self.context.taken), len(self.models.objectives) > 1
        if taken < LOCAL_FROM or not (taken % 3 if several else taken % 2 == 0):
            return None
        if not space.ordered.any() or not self.context.feasible.any():
            return None
        centre = self.context.drawn_from_front() if several else self.context.promising()[0]
        x, radius = self.models.rows, FRONT_RADIUS
        if not several:
            distances = np.sort(np.sqrt(((x - centre)[:, space.ordered] ** 2).mean(axis=1)))
            radius = 2 * max(distances[min(len(space.free), len(x) // 3)], LEAST_RADIUS)
        return Box(np.clip(centre, 0, 1) - radius, np.clip(centre, 0, 1) + radius)

    def _across_fidelities(
        self, space: Space, rng: np.random.Generator, effort: Effort, drawn: bool, last_trial: bool
    ) -> Proposal:
        """The points that promise most at the target, each at the level where it teaches most for its cost."""
        fidelity = self.models.fidelity
        assert fidelity
        target = space.holding({fidelity.name: fidelity.target})
        leader = np.vstack([target.legal(self.context.promising()), target.sample(1, rng)])[:1]
        # Doubt about the level of the whole target function is no reason to prefer one point. This sets it aside.
        context = copy(self.context)
        context.add_pending(leader)
        utility = Utility(context, target, rng)
        promise = weighted(context, utility.logarithm, ELIGIBILITY)
        found = self._maximize(promise, target, rng, around=self._hints(context, utility), effort=effort)
        points = likely_rows(found, target, rng, leader, CONTENDERS)
        if self._is_futile(context, found.rows[:1]) and len(lonely := self._elsewhere(target, rng)):
            points = lonely
        levels = [space.fixed[fidelity.name]] if fidelity.name in space.fixed else fidelity.levels
        rows = np.vstack([fidelity.at(points, level) for level in levels])
        rows = rows[np.array([key not in self.tried for key in space.keys(rows)], dtype=bool)]
        acquisition = weighted(context, utility.logarithm, self.models.method.weights)
        found = ranked(rows, evaluate(acquisition, rows))
        rows = found.drawn(rng) if drawn else found.rows
        if len(rows) and fidelity.name not in space.fixed and (last_trial or self._check_is_due(leader, rows[:1])):
            rows = np.vstack([self._surest(target, rng).rows[: 1 if drawn else None], rows])
            return Proposal(rows, "drawn" if drawn else "check")
        return Proposal(rows, "drawn") if drawn else Proposal(rows, "fidelity", acquisition)

    def _check_is_due(self, leader: Array, cheap: Array) -> bool:
        """Whether to run the best point at the target: cheap results may mislead, and only one there can be `best`."""
        models, left = self.models, self.context.budget_left
        assert models.fidelity and models.costs
        rows = models.space.encode(self.context.taken)
        at_target = models.fidelity.distance(rows) == 0
        costs = models.costs.median(np.vstack([leader, cheap, rows[~at_target]]))
        price, spare = costs[0], left - costs[1] if models.costs.outcome else np.inf
        if spare < price:
            return bool(not at_target.any() or left > price / 2)
        # A check just before the final one would be wasted.
        return bool(costs[2:].sum() >= CHECK_EVERY * price * (1 + at_target.sum()) and spare > 3 * price)

    def _surest(self, target: Space, rng: np.random.Generator) -> Ranking:
        """The untried rows at the target that are most surely good, or that most surely add to the front there."""
        context = self.context
        if not len(context.attained):
            merit = None
        elif len(self.models.objectives) == 1:
            merit = cautious_value(context)
        else:
            rows = self.models.space.encode(context.taken)
            rows = rows[self.models.target.contains(rows)]
            boxes = context.undominated(context.means_at(rows[context.chance(rows) >= 0.5]))
            merit = LogHypervolumeImprovement(context.objectives, boxes, kappa=-1.0)
        merit = weighted(context, merit, ELIGIBILITY)
        return self._maximize(
            merit, target, rng, around=context.promising(), tried=self.tried, effort=replace(BRIEF, candidates=256)
        )
