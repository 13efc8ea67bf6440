"""The search of an experiment with relatives."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from nextpoint.engine import start
from nextpoint.engine.auto import Auto
from nextpoint.engine.fitting import Fit
from nextpoint.engine.hyperparameters import Prior
from nextpoint.engine.planner import Planner
from nextpoint.engine.shape import fit_shaped
from nextpoint.engine.stopped import with_stopped
from nextpoint.engine.structured.learning import Structure
from nextpoint.engine.structured.objective import StructuredFit, fit_objective
from nextpoint.engine.transfer.borrowed import Borrowed
from nextpoint.engine.transfer.source import Source, source_objective
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.readings import ModelSummary
from nextpoint.spec.work import Demand, Round, Snapshot, State

# The variance of a relative's weight. Its wide spread lets the results switch an unlike relative off.
WEIGHT = Prior(0.2, 2.5, 1e-6, 100.0)
# The relatives' models hold this many results together, and each within these bounds.
SHARED_RESULTS, EACH_RESULTS = 1200, (100, 400)
# How many of the starting design's points are the best points of relatives.
BORROWED_STARTS = 2
# Gauss-Newton steps in each refit, on how far each relative's function is displaced.
SHIFT_STEPS = 2
# In nats: the head start of the model that borrows when a relative's correlation reaches ALIKE, and else its handicap.
FAVOUR, ALIKE = 3.0, 0.3
# How many rows a correlation is taken over.
SURVEYED = 256


class Borrowing(Planner):
    """The objective is a weighted sum of the relatives' functions, plus one of its own (Tighineanu et al. 2024).

    Each relative has its own GP, so the time is linear in their number. Weights may be negative.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.correlations: dict[str, float] = {}
        self._refit = False
        self._joint: StructuredFit | None = None
        self._borrowed: dict[str, Borrowed] = {}

    @cached_property
    def sources(self) -> dict[str, Source]:
        """By name: the relatives that have something to teach."""
        found = {}
        for relative in self.snapshot.relatives:
            name, most = relative.definition.name, SHARED_RESULTS // len(self.snapshot.relatives)
            if objective := source_objective(self.definition, relative):
                state, most = self.stored("sources").get(name), int(np.clip(most, *EACH_RESULTS))
                found[name] = Source(self.space, relative, objective, most=most, state=state, refit=self._refit)
        return {name: source for name, source in found.items() if source.shared}

    def fit_with(self, own: Structure, fit_plain: Callable[..., Fit], rank: Array | None, refit: bool) -> StructuredFit:
        """The objective's fit, with a component for each relative before those of `own`."""
        metric = self.definition.objectives[0].name
        weight = WEIGHT._replace(median=WEIGHT.median / max(len(self.sources), 1))
        shifts = {name: self._stored_shift(name) for name in self.sources}

        def fitted(state: object, refit: bool) -> StructuredFit:
            return fit_objective(
                self.space, self.results[metric], structure, fit_plain=fit_plain, rank=rank, state=state, refit=refit
            )

        def structure(plain: Fit) -> Structure:
            self._borrowed = {name: Borrowed(source, plain, shifts[name]) for name, source in self.sources.items()}
            return replace(own, terms=[*((each, weight) for each in self._borrowed.values()), *own.terms])

        fit = fitted(self.stored("fits").get(metric), refit)
        for _ in range(SHIFT_STEPS if refit and any(map(len, shifts.values())) else 0):
            for (name, each), features in zip(self._borrowed.items(), fit.gp.features[1:], strict=False):
                shifts[name] = each.next_shift(features, fit.gp.weights)
            fit = fitted(fit.state(), refit=False)
        self._joint, self.correlations = fit, self._correlations(fit)
        return fit

    def _stored_shift(self, name: str) -> Array:
        stored, size = self.stored("shifts").get(name), len(self.sources[name].movable)
        return np.array(stored, dtype=float) if isinstance(stored, list) and len(stored) == size else np.zeros(size)

    def suggest(self, demands: list[Demand], refit: bool) -> Round:
        self._refit = refit
        return super().suggest(demands, refit)

    def design(self, space: Space) -> Array:
        """After the centre come the best points of relatives, the one with the most results first."""
        usual, turn = super().design(space), len(self.taken) - 1
        if not 0 <= turn < BORROWED_STARTS or turn >= len(self.sources):
            return usual
        source = sorted(self.sources.values(), key=lambda each: -len(each.fit.results))[turn]
        return np.vstack([space.legal(source.best_rows(space.sample(8, self.random()))), usual])

    def tips(self, leading: Array) -> Array:
        """These rows, and then the relatives' best."""
        return np.vstack([leading, *(source.best_rows(leading[:2]) for source in self.sources.values())])

    def state(self) -> State:
        if not self._joint:
            return super().state()
        return super().state() | {
            "fits": {self.definition.objectives[0].name: self._joint.state()},
            "sources": {name: source.state() for name, source in self.sources.items()},
            "shifts": {name: each.shift.tolist() for name, each in self._borrowed.items()},
        }

    def summary(self, fit_seconds: float) -> ModelSummary:
        return super().summary(fit_seconds).model_copy(update={"related": self.correlations})

    def _correlations(self, fit: StructuredFit) -> dict[str, float]:
        """Of each relative's function with this one, across the space. What is unknown of this one counts against."""
        if not self.sources:
            return {}
        fidelity = self.definition.fidelity
        space = self.space.holding({fidelity.parameter: fidelity.target} if fidelity else {})
        rows = np.vstack([space.snapped(fit.results.x[-SURVEYED:]), space.sample(SURVEYED, np.random.default_rng(0))])
        site = fit.gp.at(rows)
        spread = np.sqrt(site.mean.var() + fit.gp.variance(site).mean())
        theirs = {
            name: self._borrowed[name].means(features)
            for name, features in zip(self.sources, site.features[1:], strict=False)
        }
        return {
            name: float(np.cov(site.mean, means, ddof=0)[0, 1] / (spread * means.std() or 1.0))
            for name, means in theirs.items()
        }


class Transfer(Borrowing, Auto):
    """The default's search, on the model that borrows for as long as that predicts better than the default's own."""

    def is_ready(self) -> bool:
        """The starting design ends early once a relative has foretold which of its results is the best."""
        results = self.results.get(self.metric)
        if super().is_ready() or not results or len(results) < start.LEAST_RESULTS:
            return super().is_ready()
        best = (self.definition.objectives[0].sign * results.values).argmax()
        return any(each.fit.gp.moments(each.rows(results.x))[0].argmax() == best for each in self.sources.values())

    def fit_one(self, metric: str, refit: bool) -> Fit:
        if not self.sources:
            return super().fit_one(metric, refit)
        fit = self.fit_with(Structure(self.space, []), fit_shaped, None, refit)
        favour = FAVOUR if max(self.correlations.values()) >= ALIKE else -FAVOUR
        chosen = fit if _predictiveness(fit) + favour > _predictiveness(fit.plain) else fit.plain
        return with_stopped(chosen, self.space, self.history.stopped, metric)

    def promising(self) -> Array:
        return self.tips(super().promising())


def _predictiveness(fit: Fit) -> float:
    """The log density of each result given the others, summed, up to a constant."""
    mean, variance = fit.gp.leave_one_out()
    return -0.5 * float(((fit.gp.y - mean) ** 2 / variance + np.log(variance)).sum())
