"""One round of an integral experiment, from its snapshot."""

import time
from functools import cached_property, partial

import numpy as np
from scipy import special
from scipy.stats import qmc

from nextpoint.engine.quadrature.domain import Domain
from nextpoint.engine.quadrature.estimates import estimate, expectations
from nextpoint.engine.quadrature.focus import focus
from nextpoint.engine.quadrature.memory import Memory, extended, fingerprint
from nextpoint.engine.quadrature.models import MODELS, Model
from nextpoint.engine.quadrature.process import Data, Process, most_likely
from nextpoint.engine.quadrature.results import MOST_RESULTS, Results
from nextpoint.engine.quadrature.scout import Scout
from nextpoint.engine.quadrature.search import Search
from nextpoint.space.axes import Array
from nextpoint.spec.base import Point
from nextpoint.spec.integrals import Estimate, IntegralReport
from nextpoint.spec.method import Design, Method, Optimiser, Surrogate, Utility
from nextpoint.spec.points import point_key
from nextpoint.spec.readings import ModelSummary, Prediction
from nextpoint.spec.work import Demand, Round, Snapshot, Suggestion

LEAST_RESULTS = 3
# Fits start afresh as well as from the last hyperparameters each time the results have grown by this factor.
RESTART_GROWTH = 1.25
# Of each four suggestions, one may follow the scout and one goes where least is known.
TURNS, SCOUTS_TURN, DOUBTS_TURN = 4, 0, 2
# No experiment converges on fewer results than this many starting designs.
DESIGNS_TO_CONVERGE = 3


def report(snapshot: Snapshot) -> IntegralReport:
    """The job behind `GET /integral`."""
    return Quadrature(snapshot).report()


class Quadrature:
    def __init__(self, snapshot: Snapshot) -> None:
        assert snapshot.definition.integral
        self._definition, self._history = snapshot.definition, snapshot.history
        self._settings = snapshot.definition.integral
        self._objective = snapshot.definition.objectives[0].name
        self._likelihood = self._settings.log_values or self._settings.method != "vanilla"
        self._domain = Domain(snapshot.definition)
        self._design_size = 4 + 2 * self._domain.dimensions
        results = Results.of(snapshot.definition, self._domain, snapshot.history.completed)
        self._evaluations, self._results = len(results), results.thinned()
        self._stored = snapshot.state
        self._memory = Memory.recall(snapshot.definition, snapshot.state)
        self._model: Model | None = None
        self._scout: Scout | None = None

    def suggest(self, demands: list[Demand], refit: bool) -> Round:
        started = time.perf_counter()
        self._fit(refit)
        summary = self._summary(time.perf_counter() - started)
        taken = self._history.points()
        unresolved = [*self._unanswered, *self._history.pending]
        suggestions: list[list[Suggestion]] = []
        for demand in demands:
            suggestions.append([])
            while len(suggestions[-1]) < demand.count and (found := self._next(demand.fixed, taken, unresolved)):
                suggestions[-1].append(found)
                taken.append(found.parameters)
                unresolved.append(found.parameters)
        state = self._memory.model_dump(mode="json") if refit else self._stored
        return Round(suggestions, state, summary, converged=self._converged())

    def predict(self, points: list[Point], level: float) -> list[dict[str, Prediction]] | None:
        """Of the objective, as it is told. None until there is a model."""
        self._fit(refit=True)
        return self._predictions(points, level)

    def report(self) -> IntegralReport:
        self._fit(refit=True)
        return IntegralReport(
            **self._estimate.model_dump(),
            observations_seen=self._evaluations,
            converged=self._converged(),
            expectations=expectations(self._model, self._objective) if self._model and not self._seeking_peak else {},
            history=self._memory.history,
        )

    @cached_property
    def _unanswered(self) -> list[Point]:
        """Points that gave no value. The search keeps away from them, and the estimate interpolates across them."""
        return [*self._history.failed, *(trial.parameters for trial in self._history.stopped)]

    def _fit(self, refit: bool) -> None:
        """Hyperparameters move only when the results have changed, so every reading of one state agrees."""
        results, memory, prior = self._results, self._memory, self._domain.prior
        if len(results) < LEAST_RESULTS:
            memory.fitted_on, memory.history = "", []
            return
        digest = fingerprint(self._settings.method, results)
        refit = refit and digest != memory.fitted_on
        grown = bool(memory.history) and memory.history[-1].evaluations < self._evaluations
        afresh = not grown or self._evaluations >= RESTART_GROWTH * memory.restarted_at

        def process(name: str, data: Data) -> Process:
            last = memory.hyperparameters.get(name)
            if refit or not last:
                last = memory.hyperparameters[name] = most_likely(data, last, afresh=afresh)
            return Process(data, last)

        if np.isfinite(results.log_mass).any():
            measure = focus(prior, results) if self._likelihood else prior
            self._model = MODELS[self._settings.method](prior, measure, results, partial(process, "integrand"))
            if self._likelihood:
                self._scout = Scout(results, self._design_size, partial(process, "scout"))
        if refit:
            memory.fitted_on, memory.history = digest, extended(memory.history, self._estimate)
            memory.restarted_at = self._evaluations if afresh else memory.restarted_at

    @cached_property
    def _estimate(self) -> Estimate:
        if not self._model:
            # Zeros alone say nothing of how large the function may be elsewhere.
            only_zeros = self._domain.contains(self._results.x).sum() >= LEAST_RESULTS
            return Estimate(evaluations=self._evaluations, mean=0.0 if only_zeros else None)
        unseen = max(self._lead or 0.0, 0.0) if self._seeking_peak else None
        return estimate(self._model, self._evaluations, likelihood=self._likelihood, unseen=unseen)

    @cached_property
    def _seeking_peak(self) -> bool:
        return self._likelihood and not self._results.straddle_peak()

    @cached_property
    def _lead(self) -> float | None:
        """How promising the scout's best lead is, if it has one. A running trial has not yet settled it."""
        if not (self._model and self._scout):
            return None
        taken = np.vstack([self._results.x, self._domain.encode(self._unanswered)])
        lead = Search(self._model, self._domain.box({}), taken, self._random(self._evaluations)).lead(self._scout)
        return lead[1] if lead else None

    def _converged(self) -> bool:
        wanted = self._settings.relative_error
        if not wanted or self._evaluations < DESIGNS_TO_CONVERGE * self._design_size:
            return False
        error = self._estimate.relative_error
        return error is not None and error <= wanted and self._lead is None

    def _random(self, index: int) -> np.random.Generator:
        return np.random.default_rng([self._definition.seed or 0, index])

    def _next(self, fixed: Point, taken: list[Point], unresolved: list[Point]) -> Suggestion | None:
        results, model = self._results, self._model
        alike = len(np.unique(np.c_[results.sign, results.log_size], axis=0)) < 2
        if not model or alike or len(results) < self._design_size or len(fixed) == self._domain.dimensions:
            point = self._design_point(fixed, taken)
            return Suggestion(point, "initial") if point else None
        search = Search(model, self._domain.box(fixed), self._recent(taken), self._random(len(taken)))
        turn = len(taken) % TURNS
        if self._scout and (self._seeking_peak or turn == SCOUTS_TURN) and (lead := search.lead(self._scout)):
            x = lead[0]
        else:
            x = (search.least_known if turn == DOUBTS_TURN else search.most_informative)(self._recent(unresolved))
        point = self._domain.decode(x, fixed)
        predictions = self._predictions([point], 0.9)
        return Suggestion(point, "model", predictions=predictions[0] if predictions else None)

    def _recent(self, points: list[Point]) -> Array:
        return self._domain.encode(points[-2 * MOST_RESULTS :])

    def _design_point(self, fixed: Point, taken: list[Point]) -> Point | None:
        """The next untried point of a scrambled Sobol sequence through the prior."""
        tried = set() if self._definition.allow_repeats else set(map(point_key, taken))
        sobol = qmc.Sobol(self._domain.dimensions, rng=self._random(0))
        levels = sobol.random_base2((len(taken) + 16).bit_length())[len(taken) :][:16]
        points = (self._domain.decode(x, fixed) for x in self._domain.prior.from_unit(levels))
        return next((point for point in points if point_key(point) not in tried), None)

    def _predictions(self, points: list[Point], level: float) -> list[dict[str, Prediction]] | None:
        source = self._scout if self._settings.log_values else self._model
        if not source:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            ranges = source.predict(self._domain.encode(points), float(special.ndtri((1 + level) / 2)))
        rows = np.nan_to_num(np.column_stack(ranges)).tolist()
        return [{self._objective: Prediction(mean=a, std=b, lower=c, upper=d)} for a, b, c, d in rows]

    def _summary(self, seconds: float) -> ModelSummary | None:
        if not self._model:
            return None
        hyperparameters = {self._objective: self._model.process.hyperparameters._asdict()}
        return ModelSummary(
            kind="gp",
            kernel="se",
            acquisition="variance_reduction",
            method=Method(
                design=Design(size=self._design_size),
                surrogate=Surrogate(kernel="se"),
                utility=Utility(kind="variance_reduction"),
                optimiser=Optimiser(kind="derivative_free"),
            ),
            hyperparameters=hyperparameters,
            fit_seconds=seconds,
        )
