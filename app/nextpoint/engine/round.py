"""One round: fit the models, and serve each demand one suggestion at a time."""

import time
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nextpoint.engine import baselines, design, penalties, sharing
from nextpoint.engine.acquisition.context import Context
from nextpoint.engine.analysis.advice import advise
from nextpoint.engine.analysis.conformal import Correction
from nextpoint.engine.analysis.predictions import LEVEL, models_with_penalties, search_models
from nextpoint.engine.analysis.rationale import rationale
from nextpoint.engine.analysis.summary import summarise, without_model
from nextpoint.engine.method import acquisition_name
from nextpoint.engine.models.fitted import Models
from nextpoint.engine.optim.search import BRIEF, THOROUGH, Effort
from nextpoint.engine.optim.spacing import Spacing
from nextpoint.engine.proposal import Proposer
from nextpoint.space import Space, fill, settled
from nextpoint.space.axes import Array
from nextpoint.spec.base import Point
from nextpoint.spec.rationale import Rationale
from nextpoint.spec.work import Demand, Round, Snapshot, Suggestion, part

# A demand's first points are each searched for, given those before. Beyond this many, or the fewer for asks that do
# not wait, one search gives half as many again, drawn in proportion to the acquisition (Kirsch et al. 2023). So the
# number of searches grows with the logarithm of a crowd.
SEARCHED, SEARCHED_FOR_NO_WAIT = 32, 8
CANDIDATES_PER_DRAW = 16
# Beyond this many results, the starts near good ones lie close to the acquisition's peaks, and a shorter climb does.
MANY_RESULTS, SHORTER = 64, Effort(steps=14)


def run_round(snapshot: Snapshot, demands: list[Demand], refit: bool) -> Round:
    began, models = time.perf_counter(), search_models(snapshot, refit=refit)
    batch = _Batch(models)
    if models.method.design.kind != "sobol":
        return Round([batch.from_baseline(demand) for demand in demands], snapshot.state, without_model(models.method))
    if not design.is_over(models, len(batch.taken), last_trial=batch.is_last_trial()):
        return Round([batch.from_design(demand) for demand in demands], snapshot.state)
    state = models.state()
    if len(models.history.completed) < len(snapshot.history.completed) and not models.fails_at_random:
        # Predictions use these penalties, and would otherwise fit from cold each time.
        state[penalties.STATE] = models_with_penalties(snapshot, refit=refit).state()
    fit_seconds, context = time.perf_counter() - began, Context(models)
    advice, state["advice"] = advise(context) if refit else (None, part(snapshot.state, "advice"))
    summary = summarise(context, fit_seconds)
    batch.start(context)
    return Round([batch.from_model(demand) for demand in demands], state, summary, advice)


class _Batch:
    def __init__(self, models: Models) -> None:
        self._models, self.taken = models, models.history.points()
        self._taken_before, self._repeats = len(self.taken), models.definition.allow_repeats
        rows = np.vstack([models.rows, models.space.encode(self.taken[len(models.rows) :])])
        self._tried = set() if self._repeats else set(models.space.keys(rows))

    def is_last_trial(self) -> bool:
        left = self._models.snapshot.trials_left
        return left is not None and left - (len(self.taken) - self._taken_before) == 1

    def from_design(self, demand: Demand) -> list[Suggestion]:
        space, served = self._models.space.holding(demand.fixed), list[Suggestion]()
        while len(served) < demand.count:
            rows = design.design_rows(self._models, space, self.taken, last_trial=self.is_last_trial())
            if not (points := self._take(space, rows)):
                break
            if demand.shared and not served:
                space = space.holding(demand.sharing(points[0]).fixed)
            served.append(Suggestion(points[0], "initial"))
        return served

    def from_baseline(self, demand: Demand) -> list[Suggestion]:
        if demand.shared:
            first = self.from_baseline(replace(demand, count=1, shared=()))
            rest = replace(demand, count=demand.count - 1)
            return first and first + self.from_baseline(rest.sharing(first[0].parameters))
        space, served = self._models.target.holding(demand.fixed), list[Suggestion]()
        grid = baselines.grid_rows(space) if self._models.method.design.kind == "grid" else None
        while len(served) < demand.count:
            if not (points := self._take(space, grid or baselines.random_rows(space, len(self.taken)))):
                break
            served.append(Suggestion(points[0], "initial"))
        return served

    def start(self, context: Context) -> None:
        self._context, context.taken = context, self.taken
        self._proposer, self._spacing = Proposer(context, self._tried), Spacing(self._models.rows)
        self._correction = Correction(self._models.history.completed)
        self._pending = self._models.space.encode(self._models.history.pending)
        """Rows that the context has yet to take account of. The last suggestion's never are."""

    def from_model(self, demand: Demand) -> list[Suggestion]:
        if demand.shared:
            self._take_account_of_pending()
            demand = settled(
                self._models.definition, self.taken, sharing.best_for_batch(self._context, demand, self._tried)
            )
        space, served = self._models.space.holding(demand.fixed), list[Suggestion]()
        first = SHORTER if len(self._models.rows) > MANY_RESULTS else THOROUGH
        while len(served) < demand.count:
            self._take_account_of_pending()
            count, effort = 1, BRIEF if len(self.taken) > self._taken_before else first
            if len(served) >= (SEARCHED_FOR_NO_WAIT if demand.no_wait else SEARCHED):
                count = min(len(served) // 2, demand.count - len(served))
                effort = Effort(candidates=max(CANDIDATES_PER_DRAW * count, BRIEF.candidates), steps=0, hops=0)
            proposal = self._proposer.propose(space, effort, drawn=count > 1, last_trial=self.is_last_trial())
            others = self._models.history.pending + self.taken[self._taken_before :]
            if not (points := self._take(space, self._spacing.clear_first(proposal.rows, count), count)):
                break
            self._pending, name = space.encode(points), acquisition_name(self._models.method)
            why = rationale(proposal, name, space, points[0], self._pending[0], others, self._tried)
            served += self._suggestions(points, self._pending, why)
        return served

    def _take_account_of_pending(self) -> None:
        if len(self._pending):
            self._context.add_pending(self._pending)
            if not self._repeats:
                self._spacing.add(self._pending)
            self._pending = self._pending[:0]

    def _take(self, space: Space, rows: Iterable[Array], count: int = 1) -> list[Point]:
        """Up to `count` of these that may be suggested, the first first; else any one point that may."""
        before, fidelity = len(self.taken), self._models.fidelity
        for row in map(np.atleast_2d, rows):
            if space.keys(row)[0] not in self._tried and space.admits(point := space.decode(row)[0]):
                self._add(space, point | fidelity.exact(row) if fidelity else point)
                if len(self.taken) == before + count:
                    break
        for point in fill(self._models.definition, self.taken, 1, space.fixed) if len(self.taken) == before else ():
            self._add(space, point)
        return self.taken[before:]

    def _add(self, space: Space, point: Point) -> None:
        self.taken.append(point)
        if not self._repeats:
            self._tried.update(space.keys(space.encode([point])))

    def _suggestions(self, points: list[Point], rows: Array, why: Rationale) -> list[Suggestion]:
        forecasts = {metric: outcome.forecast(rows) for metric, outcome in self._models.outcomes.items()}
        shown = {metric: self._correction.apply(metric, each, LEVEL) for metric, each in forecasts.items()}
        costs = self._models.costs.expected(rows) if self._models.costs else [None] * len(points)
        self._context.budget_left -= sum(cost or 0.0 for cost in costs)
        return [
            Suggestion(
                point,
                "model",
                predictions={metric: each[index] for metric, each in shown.items()},
                forecast={metric: each.stored(index) for metric, each in forecasts.items()},
                expected_cost=costs[index],
                rationale=why,
            )
            for index, point in enumerate(points)
        ]
