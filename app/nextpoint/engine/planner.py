"""The template of a model-based strategy: a starting design, then one suggestion at a time."""

import time
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from nextpoint.engine import start
from nextpoint.engine.belief import Belief
from nextpoint.engine.checks.conformal import Correction
from nextpoint.engine.costs import Costs
from nextpoint.engine.failures import Failures
from nextpoint.engine.fitting import Fit, Results, fit_metric
from nextpoint.engine.scores import Acquisition, Score, Sum
from nextpoint.engine.search import BRIEF, THOROUGH, Box, Effort, maximize
from nextpoint.engine.spacing import Spacing
from nextpoint.engine.stopped import with_stopped
from nextpoint.space import Space, fill
from nextpoint.space.axes import Array
from nextpoint.spec.base import Point
from nextpoint.spec.readings import Advice, ModelSummary, Prediction, Recommendation
from nextpoint.spec.work import Demand, Round, Snapshot, State, Suggestion

LEVEL = 0.9
"""Of the intervals shown with suggestions and recommendations."""
# Predictions are made this many rows at a time, to bound the memory they take.
CHUNK = 1_000
# The search looks near this many of the best rows.
PROMISING = 5
# A search box whose best log acquisition is below this has nothing left to give.
SPENT = -10.0
# Further points for asks that do not wait take no gradient steps: a rough point is better than a fallback.
POLISHED_IN_A_HURRY = 8


class Planner(ABC):
    """Serves one call on one snapshot. Subclasses give `acquisition` and `recommended`, and may override the rest."""

    acquisition_name = "log_ei"
    efforts = THOROUGH, BRIEF
    """For a round's first suggestion, and for each further one."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.definition, self.history = snapshot, snapshot.definition, snapshot.history
        self.space = Space(self.definition)
        self.taken = self.history.points()
        """Every point tried, running, or suggested in this round."""
        self.fits: dict[str, Fit] = {}
        """By metric: what the results say."""
        self.believed: dict[str, Fit] = {}
        """The same, with failed, running and just suggested points taken as known."""
        self.failures: Failures | None = None
        self.costs: Costs | None = None
        self.correction = Correction(self.history.completed)
        self.leaders = np.empty((0, self.space.width))
        """The best rows of the last search, where the next one looks too."""

    @abstractmethod
    def acquisition(self) -> Score | Acquisition:
        """What the next suggestion maximises. `penalised` takes it to be a logarithm."""

    @abstractmethod
    def recommended(self) -> Array:
        """Legal rows, the best first."""

    @cached_property
    def results(self) -> dict[str, Results]:
        """For each objective or constrained metric that has any."""
        metrics = self.definition.required_metrics
        return {
            metric: found for metric in metrics if (found := Results.of(self.space, self.history.completed, metric))
        }

    @cached_property
    def tried(self) -> set[bytes]:
        """The keys of the rows that are not to be suggested."""
        return set() if self.definition.allow_repeats else set(self.space.keys(self.space.encode(self.taken)))

    def stored(self, name: str) -> State:
        """A part of the stored state, or nothing."""
        part = self.snapshot.state.get(name)
        return part if isinstance(part, dict) else {}

    def is_ready(self) -> bool:
        """Whether the starting design is over."""
        fewest = min(len(self.results.get(metric, ())) for metric in self.definition.required_metrics)
        # A stopping rule may let few trials finish, and the model learns from the others too.
        ended = fewest + len(self.history.stopped) if fewest and self.definition.early_stopping else fewest
        return ended >= start.LEAST_RESULTS and len(self.taken) >= start.DESIGN_SIZE

    def design(self, space: Space) -> Array:
        """Legal rows for the starting design's next point, the best first. With none, a space-filling one is taken."""
        return start.design_row(space, len(self.taken))

    def fit(self, refit: bool) -> None:
        self.fits = {metric: self.fit_one(metric, refit) for metric in self.results}
        self.believed = dict(self.fits)
        if self.definition.max_cost or self.definition.fidelity:
            self.costs = Costs(self.snapshot, self.space, state=self.stored("costs"), refit=refit)
        if self.history.failed:
            ran = [trial.parameters for trial in self.history.completed]
            succeeded = self.space.encode(ran + [trial.parameters for trial in self.history.stopped])
            failed = self.space.encode(self.history.failed)
            self.failures = Failures(self.space, succeeded, failed, state=self.stored("failures"), refit=refit)

    def is_warped(self, metric: str) -> bool:
        return True

    def fit_one(self, metric: str, refit: bool) -> Fit:
        """A metric's better values are the greater latent ones."""
        fit = fit_metric(
            self.space,
            self.results[metric],
            sign=self.definition.sign_of(metric),
            warped=self.is_warped(metric),
            kernel=self.definition.model.kernel,
            state=self.stored("fits").get(metric),
            refit=refit,
        )
        is_objective = any(objective.name == metric for objective in self.definition.objectives)
        return with_stopped(fit, self.space, self.history.stopped, metric) if is_objective else fit

    def believe(self, rows: Array) -> None:
        """Takes account of rows whose results are still to come."""
        self.believed = {metric: fit.believing(rows) for metric, fit in self.believed.items()}

    def write_off(self, rows: Array) -> None:
        """Takes account of failed rows: they have no result, and trying there again would teach nothing."""
        self.believed = {metric: fit.believing(rows) for metric, fit in self.believed.items()}

    def promising(self) -> Array:
        """Rows near which the search should look."""
        fits = [self.fits[objective.name] for objective in self.definition.objectives]
        return np.vstack([fit.gp.x[np.argsort(-fit.gp.fitted(), kind="stable")[:PROMISING]] for fit in fits])

    def penalised(self, acquisition: Score | Acquisition) -> Score | Acquisition:
        """The acquisition, held back where trials fail."""
        return Sum(acquisition, self.failures.penalty()) if self.failures else acquisition

    def per_cost(self, acquisition: Score | Acquisition) -> Score | Acquisition:
        """The acquisition for each unit of cost, where the experiment has a budget or a fidelity."""
        return Sum(acquisition, self.costs) if self.costs else acquisition

    def search_box(self, space: Space) -> Box | None:
        """Where the next suggestion is to stay, if not anywhere."""
        return None

    def propose(self, space: Space, rng: np.random.Generator, effort: Effort) -> Array:
        """Legal rows for the next suggestion, the best first."""
        around = np.vstack([self.promising(), self.leaders])
        score, box = self.per_cost(self.penalised(self.acquisition())), self.search_box(space)
        found = maximize(score, space, rng, around=around, tried=self.tried, effort=effort, box=box)
        if box and found.values.max(initial=-np.inf) < SPENT:
            found = maximize(score, space, rng, around=around, tried=self.tried, effort=effort)
        self.leaders = found.rows[: 4 * PROMISING : 4]
        return found.rows

    def beliefs(self, rows: Array) -> dict[str, Belief]:
        return {metric: fit.belief(rows) for metric, fit in self.fits.items()}

    def suggestion(self, point: Point, row: Array) -> Suggestion:
        beliefs = self.beliefs(row)
        return Suggestion(
            point,
            "model",
            predictions={metric: self.correction.apply(metric, belief, LEVEL)[0] for metric, belief in beliefs.items()},
            forecast={metric: belief.stored() for metric, belief in beliefs.items()},
            expected_cost=self.costs.charge(row) if self.costs else None,
        )

    def state(self) -> State:
        state: State = {"fits": {metric: fit.state() for metric, fit in self.fits.items()}}
        state |= {"costs": self.costs.state()} if self.costs else {}
        return state | ({"failures": self.failures.fit.state()} if self.failures else {})

    def summary(self, fit_seconds: float) -> ModelSummary:
        return ModelSummary(
            kind="gp",
            kernel=next(iter(self.fits.values())).gp.kernel,
            acquisition=self.acquisition_name,
            hyperparameters={metric: fit.described(self.space) for metric, fit in self.fits.items()},
            fit_seconds=fit_seconds,
        )

    def advice(self) -> Advice | None:
        return None

    def random(self) -> np.random.Generator:
        """Seeds torch too. It depends on the number of points taken, and not on how the rounds divided them."""
        rng = np.random.default_rng([self.definition.seed or 0, len(self.taken)])
        torch.default_generator.manual_seed(int(rng.integers(2**62)))
        return rng

    def suggest(self, demands: list[Demand], refit: bool) -> Round:
        if not self.is_ready():
            return Round([self._serve(demand, None) for demand in demands], self.snapshot.state)
        self.random()
        began = time.perf_counter()
        self.fit(refit)
        summary, state = self.summary(time.perf_counter() - began), self.state()
        advice = self.advice() if refit else None
        if self.history.failed and demands:
            self.write_off(self.space.encode(self.history.failed))
        self._unbelieved = self.space.encode(self.history.pending)
        self._spacing = Spacing(self.results[self.definition.objectives[0].name].x)
        first = len(self.taken)
        return Round([self._serve(demand, first) for demand in demands], state, summary, advice)

    def _serve(self, demand: Demand, first: int | None) -> list[Suggestion]:
        """`first` is the number of points taken before this round, or None during the starting design."""
        space = self.space.holding(demand.fixed)
        served: list[Suggestion] = []
        while len(served) < demand.count:
            if first is None:
                point = self._take(space, self.design(space))
            else:
                if len(self._unbelieved):
                    self.believe(self._unbelieved)
                    if not self.definition.allow_repeats:
                        self._spacing.add(self._unbelieved)
                    self._unbelieved = self._unbelieved[:0]
                effort = self.efforts[len(self.taken) > first]
                if demand.no_wait and len(served) >= POLISHED_IN_A_HURRY:
                    effort = replace(effort, candidates=effort.candidates // 2, steps=0)
                rows = self.propose(space, self.random(), effort)
                point = self._take(space, self._spacing.clear_first(rows))
            if point is None:
                break
            self._unbelieved = row = space.encode([point])
            if not self.definition.allow_repeats:
                self.tried.update(space.keys(row))
            self.taken.append(point)
            served.append(Suggestion(point, "initial") if first is None else self.suggestion(point, row))
        return served

    def _take(self, space: Space, rows: Array) -> Point | None:
        """The first of these that may be suggested; else any point that may; else None."""
        for row in rows[:, None]:
            if space.keys(row)[0] not in self.tried and space.admits(point := space.decode(row)[0]):
                return point
        return next(iter(fill(self.definition, self.taken, 1, space.fixed)), None)

    def predict(self, points: list[Point], level: float) -> list[dict[str, Prediction]] | None:
        if not self.results:
            return None
        self.random()
        self.fit(refit=False)
        return self._predictions(points, level)

    def _predictions(self, points: list[Point], level: float) -> list[dict[str, Prediction]]:
        found: list[dict[str, Prediction]] = []
        for offset in range(0, len(points), CHUNK):
            beliefs = self.beliefs(self.space.encode(points[offset : offset + CHUNK]))
            columns = [self.correction.apply(metric, belief, level) for metric, belief in beliefs.items()]
            found += [dict(zip(beliefs, each, strict=True)) for each in zip(*columns, strict=True)]
        return found

    def recommend(self) -> Recommendation | None:
        if any(objective.name not in self.results for objective in self.definition.objectives):
            return None
        self.random()
        self.fit(refit=False)
        for row in self.recommended()[:, None]:
            if self.space.admits(point := self.space.decode(row)[0]):
                return Recommendation(parameters=point, predictions=self._predictions([point], LEVEL)[0])
        return None
