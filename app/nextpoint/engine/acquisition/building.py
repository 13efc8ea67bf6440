"""One suggestion's acquisition function: the method's utility, times its weights."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from botorch.acquisition import AcquisitionFunction, UpperConfidenceBound

from nextpoint.engine.acquisition.context import Context
from nextpoint.engine.acquisition.guesses import LogGuessPrior, power_of_guesses
from nextpoint.engine.acquisition.hypervolume import LogEHVI
from nextpoint.engine.acquisition.improvement import AugmentedLogEI
from nextpoint.engine.acquisition.utilities import Inputs, LogExcess, entry_for, growing_kappa
from nextpoint.engine.acquisition.weights import (
    AtTargetFidelity,
    LogFidelityCorrelation,
    LogInverseCost,
    LogInverseSteps,
    LogProbabilityOfSuccess,
    LogProduct,
    is_broken,
    log_feasibility,
)
from nextpoint.engine.models.combined import WeightedSum
from nextpoint.engine.optim.search import Effort, Ranking, evaluate, maximize
from nextpoint.space import Space
from nextpoint.space.axes import Array

# The weights that say whether a point is worth having, whatever it takes to try it.
ELIGIBILITY = ("feasibility", "success")
CONTENDERS = 192
SURVEY = Effort(candidates=1_024, starts=8, steps=10, hops=1)


def weighted(context: Context, utility: AcquisitionFunction | None, names: Collection[str]) -> AcquisitionFunction:
    """The utility times those of these weights that the method has. With none, it is only the weights."""
    models, names = context.models, set(names) & set(context.models.method.weights)
    factors = [utility] if utility else []
    if "feasibility" in names:
        factors += context.feasibility(lenient=utility is not None)
    if "steps" in names and len(context.attained):
        factors.append(LogInverseSteps(context.objectives[0].model, context.attained.max()))
    if models.fidelity:
        factors = [AtTargetFidelity(each, models.fidelity) for each in factors]
    if "success" in names and models.failures:
        factors.append(LogProbabilityOfSuccess(models.failures.model, models.failures.pattern.caution))
    if "cost" in names and models.costs:
        budget = context.definition.max_cost
        factors.append(LogInverseCost(models.costs, budget, context.budget_left, cooling=not models.fidelity))
    if "fidelity_correlation" in names and models.fidelity:
        broken = [metric for metric, bounds in context.ranges.items() if is_broken(models.results[metric], bounds)]
        metrics = dict.fromkeys(models.objectives + broken)
        factors.append(LogFidelityCorrelation([context.outcomes[each].model for each in metrics], models.fidelity))
    if "guesses" in names:
        factors.append(LogGuessPrior(models.space, power_of_guesses(context)))
    return LogProduct(factors) if factors[1:] else factors[0]


def expected_improvement(context: Context) -> AcquisitionFunction | None:
    """Of the objective or the hypervolume, whatever the method's own utility is. None before a feasible result."""
    if not len(context.attained):
        return None
    first, *others = context.objectives
    return LogEHVI(context.objectives, context.boxes) if others else AugmentedLogEI(first.model, context.attained.max())


def cautious_value(context: Context) -> AcquisitionFunction:
    """One objective's mean less a standard deviation, which keeps near what was measured."""
    return LogProduct([UpperConfidenceBound(context.objectives[0].model, 1.0, maximize=False)], [-1])


def likely_rows(found: Ranking, space: Space, rng: np.random.Generator, first: Array, count: int) -> Array:
    """Distinct rows: `first`, the best found, and then others drawn in proportion to the acquisition."""
    rows = np.vstack([first, found.rows[:16:2], found.drawn(rng)])
    return np.array(list(dict(zip(space.keys(rows), rows, strict=True)).values())[:count]).reshape(-1, space.width)


def contenders(context: Context, space: Space, rng: np.random.Generator, count: int = CONTENDERS) -> Array:
    """Legal rows that stand in for the space wherever the optimum's location is in question."""
    search, around = context.models.embedding.maximize if context.models.embedding else maximize, context.promising()
    gain = weighted(context, expected_improvement(context), ELIGIBILITY)
    found = search(
        gain, space, rng, around=around, effort=replace(SURVEY, candidates=max(SURVEY.candidates, 2 * count))
    )
    likely = context.chance(found.rows, lenient=True) >= 0.5
    found = Ranking(found.rows[likely], found.values[likely]) if likely.any() else found
    around = space.legal(around)
    return likely_rows(found, space, rng, around[context.chance(around, lenient=True) >= 0.5][:5], count)


def kappa_of(context: Context) -> float:
    fixed = context.definition.acquisition.kappa
    return growing_kappa(len(context.taken) + 1, context.models.space.combinations) if fixed is None else fixed


class Utility:
    """The method's, for one suggestion in this space."""

    def __init__(self, context: Context, space: Space, rng: np.random.Generator) -> None:
        self._context, self._space, self._rng = context, space, rng
        self._settings = context.models.method.utility
        self.entry = entry_for(self._settings.kind)

    @cached_property
    def inputs(self) -> Inputs:
        context, weights = self._context, np.eye(len(self._context.objectives))[0]
        model = context.objectives[0].model
        if self._settings.objectives == "scalarized":
            weights = self._rng.dirichlet(np.ones(len(weights)))
            model = WeightedSum([each.model for each in context.objectives], weights)
        best_f, find = float((context.attained @ weights).max()), partial(contenders, context, self._space, self._rng)
        return Inputs(model, best_f, context.promising(), kappa_of(context), self._rng, find)

    @cached_property
    def logarithm(self) -> AcquisitionFunction | None:
        """None before a feasible result, when the search seeks one and nothing else (Gelbart et al. 2014)."""
        context = self._context
        if not len(context.attained):
            return None
        if self._settings.objectives == "hypervolume":
            assert self.entry.on_front
            return self.entry.on_front(self.inputs, context.objectives, context.boxes)
        utility = self.entry.build(self.inputs)
        if not utility._log:
            utility = LogExcess(utility, self._level(utility))
        limits = [
            (outcome, (each.threshold, np.inf) if each.sign > 0 else (-np.inf, each.threshold))
            for each, outcome in zip(context.definition.objectives, context.objectives, strict=True)
            if each.threshold is not None
        ]
        return LogProduct([utility, log_feasibility(limits)]) if limits else utility

    def _level(self, utility: AcquisitionFunction) -> float:
        """What a utility that is no logarithm gives for a point that would gain nothing."""
        return self.inputs.best_f if self.entry.quantity else float(evaluate(utility, self.inputs.baseline).min())

    def hints(self) -> Array:
        """Rows near which it is likely to be greatest."""
        looks_ahead = self.entry.looks_ahead and len(self._context.attained)
        return self.inputs.representers if looks_ahead else np.empty((0, self._space.width))
