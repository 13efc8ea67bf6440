"""What related experiments say of this one's rows: for each, a smooth function through the ranks of its results.

There may be hundreds, so each is a GP's posterior mean on plain arrays, fitted once for as long as its results stand.
"""

import math
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtri
from scipy.stats import rankdata

from nextpoint.engine.models.basis import Features
from nextpoint.engine.models.closed_forms import cholesky, correlation_and_slope, squared_distances
from nextpoint.engine.models.results import least, subsample
from nextpoint.engine.optim.ascent import ascend
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.definition import Definition, Objective
from nextpoint.spec.fidelity_rules import shared_parameters
from nextpoint.spec.parameters import CategoricalParameter, ChoiceParameter, Parameter, identity
from nextpoint.spec.work import Relative

LEAST_RESULTS, MOST_RESULTS = 3, 150
# The medians and log spreads of the priors: of a lengthscale over the root of the dimension, and of the noise's share.
LENGTHSCALE, NOISE, SPREADS = 0.4, 0.02, (1.0, 2.0)
# A fit makes so many passes, each of so many steps on the hyperparameters and then of so many respacings.
PASSES, STEPS, RESPACINGS = 4, 5, 30
# The least noise that a respacing smooths with.
SMOOTHING = 0.003
# How many of a relative's best results are kept as places to start from.
BEST = 8
# How many experiments' views of one relative are kept.
MOST_READERS = 8


def normal_scores(merits: Array) -> Array:
    """The normal quantiles of the ranks along the first axis. No monotone change of the values alters them."""
    return ndtri((rankdata(merits, axis=0) - 0.5) / len(merits))


class Source:
    """Shared parameters are encoded as here, so ranges may differ. The relative's others are held where it did best."""

    def __init__(self, space: Space, relative: Relative, objective: Objective) -> None:
        definition, told = relative.definition, [each for each in relative.completed if objective.name in each.values]
        merits = -objective.loss(np.array([trial.values[objective.name] for trial in told]))
        at_target = np.flatnonzero([definition.at_target(trial.parameters) for trial in told])
        kept = subsample(len(told), MOST_RESULTS, least(-merits, MOST_RESULTS // 5), at_target[-MOST_RESULTS // 5 :])
        points, scores = [told[index].parameters for index in kept], normal_scores(merits[kept])
        # A parameter that the relative never varied says nothing, however far its value lies from those here.
        varied = [name for name in definition.by_name if len({identity(point.get(name)) for point in points}) > 1]
        self.name, self.size = definition.name, len(points)
        self.shared = [name for name in shared_parameters(space.definition, definition) if name in varied]
        """Empty if it has nothing to teach."""
        if not (self.shared and scores.any()):
            self.shared = []
            return
        mine = {name: space.definition.by_name[name] for name in self.shared}
        parameters = [_merged(mine.get(name), definition.by_name[name]) for name in varied]
        own = Space(Definition.model_construct(name=self.name, parameters=parameters))
        x = own.encode(points)
        precisions, self.constant, self.weights = _regression(x, scores, len(parameters))

        held = {definition.fidelity.parameter: definition.fidelity.target} if definition.fidelity else {}
        tried, roots = own.encode([point | held for point in points]) if held else x, np.sqrt(precisions)
        fitted = correlation_and_slope("matern52", squared_distances(tried * roots, x * roots))[0] @ self.weights
        rules = space.definition.outcome_constraints
        is_feasible = [all(rule.verdict(told[at].values, {}) is not False for rule in rules) for at in kept]
        allowed = np.flatnonzero(is_feasible) if any(is_feasible) else np.arange(len(kept))
        best = tried[allowed[least(-fitted[allowed], BEST)]]
        here = [column for name in mine for column in range(space.width)[space.axes[name].columns]]
        there = [own.axes[name].columns.start + offset for name in mine for offset in range(space.axes[name].width)]
        self.best = np.full((len(best), space.width), np.nan)
        """Its best results that meet the constraints, as rows here, with NaN in the columns that it lacks."""
        self.best[:, here] = best[:, there]
        rest = np.where(own.mask([own.axes[name] for name in mine]), 0, best[0]) - x
        self.expansion = np.zeros((2 * space.width + 1, len(x)))
        """Times a row's squares, the row itself and 1, it gives the scaled squared distance to each result."""
        self.expansion[here] = precisions[there, None]
        self.expansion[space.width + np.array(here)] = -2 * (precisions * x).T[there]
        self.expansion[-1] = rest**2 @ precisions


def _regression(x: Array, y: Array, dimensions: int) -> tuple[Array, float, Array]:
    """A Matérn GP at its most probable hyperparameters: 1 / lengthscale², the constant, and the results' weights.

    Only the order of `y` is known, and even spacing would make a spike of the cluster that a search leaves. So the
    values are respaced in turns with the fit: smoothed, and handed out again in their order.
    """
    x, (count, width) = x - x.mean(axis=0), x.shape
    centre = np.log([LENGTHSCALE * math.sqrt(dimensions)] * width + [NOISE])
    spread = np.repeat(SPREADS, [width, 1])

    def solved(logs: Array) -> tuple[Array, Array, Array, float, Array]:
        scaled = x * np.exp(-logs[:-1])
        covariance, slope = correlation_and_slope("matern52", squared_distances(scaled, scaled))
        covariance.flat[:: count + 1] += math.exp(logs[-1])
        whitener = lapack.dtrtri(cholesky(covariance), lower=True)[0]
        ones, whitened = whitener.sum(axis=1), whitener @ y
        constant = ones @ whitened / (ones @ ones)
        return scaled, slope, whitener, constant, whitener.T @ (whitened - constant * ones)

    def log_posterior(vectors: Array) -> tuple[Array, Array]:
        """With the outputscale at its most likely value."""
        (logs,), offset = vectors, (vectors[0] - centre) / spread
        scaled, slope, whitener, _, weights = solved(logs)
        outputscale = weights @ y / count
        by_covariance = 0.5 * (np.outer(weights, weights / outputscale) - whitener.T @ whitener)
        pairs = by_covariance * slope
        by_lengths = 4 * np.einsum("ij,ij->j", scaled, pairs @ scaled - pairs.sum(axis=1)[:, None] * scaled)
        gradient = np.append(by_lengths, by_covariance.trace() * math.exp(logs[-1])) - offset / spread
        value = np.log(whitener.diagonal()).sum() - 0.5 * (count * math.log(outputscale) + offset @ offset)
        return np.array([value]), gradient[None]

    bounds = centre - 4 * spread, centre + 4 * spread
    logs, places = centre, rankdata(y, "min") - 1
    for _ in range(PASSES):
        (logs,), _ = ascend(log_posterior, logs[None], *bounds, steps=STEPS, stride=1.0, tolerance=0.1)
        noise = max(math.exp(logs[-1]), SMOOTHING)
        whitener = solved(np.append(logs[:-1], math.log(noise)))[2]
        precision = whitener.T @ whitener
        precision -= np.outer(precision.sum(axis=0), precision.sum(axis=0)) / precision.sum()
        for _ in range(RESPACINGS):
            spaced = np.sort(y - noise * (precision @ y))[places]
            spaced -= spaced.sum() / count
            y = spaced / math.sqrt(spaced @ spaced / count) if spaced.any() else y
    return np.exp(-2 * logs[:-1]), *solved(logs)[3:]


class Sources:
    """Several, read in one matrix product."""

    def __init__(self, members: Sequence[Source]) -> None:
        self.members = members
        self._sizes, self._constants = [each.size for each in members], np.array([each.constant for each in members])
        self._expansion = np.hstack([each.expansion for each in members])
        self._weights = np.concatenate([each.weights for each in members])
        self._starts = np.cumsum([0, *self._sizes[:-1]])

    def __call__(self, x: Array) -> Features:
        """Each one's normal score at each row."""
        squares = np.column_stack([x * x, x, np.ones(len(x))]) @ self._expansion
        correlation, slope = correlation_and_slope("matern52", np.abs(squares, out=squares))
        correlation *= self._weights

        def gradient(by_scores: Array) -> Array:
            pulls = (np.repeat(by_scores, self._sizes, axis=1) * self._weights * slope) @ self._expansion[:-1].T
            return 2 * x * pulls[:, : x.shape[1]] + pulls[:, x.shape[1] :]

        return np.add.reduceat(correlation, self._starts, axis=1) + self._constants, gradient

    def best(self, count: int) -> Array:
        """So many of everyone's best row, then everyone's second best, and so on."""
        rows = [each.best[place] for place in range(BEST) for each in self.members if place < len(each.best)]
        return np.array(rows[:count])


_fitted: WeakKeyDictionary[Relative, dict[tuple[str, str, int], Source | None]] = WeakKeyDictionary()


def sources_for(space: Space, metric: str, relatives: Sequence[Relative]) -> list[Source]:
    """Those of the relatives that have something to teach of this metric."""
    definition, found = space.definition, []
    libraries = definition.libraries
    listed = set(range(len(definition.parameters))) - libraries.keys()
    read: Any = {"parameters": listed} | dict.fromkeys(("objectives", "outcome_constraints", "fidelity"), True)
    reader = definition.model_dump_json(include=read) + str({at: (it.name, it.digest) for at, it in libraries.items()})
    for relative in relatives:
        known, key = _fitted.setdefault(relative, {}), (reader, metric, len(relative.completed))
        if key not in known:
            if len(known) >= MOST_READERS:
                del known[next(iter(known))]
            objective = _objective(definition, metric, relative)
            known[key] = Source(space, relative, objective) if objective else None
        found.append(known[key])
    return [each for each in found if each and each.shared]


def _objective(definition: Definition, metric: str, relative: Relative) -> Objective | None:
    """The relative's metric of this name; for a lone objective, else its first objective. None with too few results."""
    wanted = Objective(name=metric, direction="maximize" if definition.sign_of(metric) > 0 else "minimize")
    theirs, is_lone = relative.definition.objectives, [each.name for each in definition.objectives] == [metric]
    aimed = [each.name for each in definition.objectives if each.target is not None]
    # A named metric is the same quantity in both. The default name may stand for a loss here and a score there.
    unnamed = [each for each in theirs if each.name == metric == Objective().name]
    candidates = [*unnamed, wanted, *theirs[:is_lone]]
    # The model of a metric with a target is of its measured values, whatever the relative aimed at.
    for objective in [wanted] if metric in aimed else candidates:
        if sum(objective.name in trial.values for trial in relative.completed) >= LEAST_RESULTS:
            return objective
    return None


def _merged(mine: Parameter | None, theirs: Parameter) -> Parameter:
    """The parameter as the source's GP sees it. Choices that only the relative has come after those here."""
    if isinstance(mine, CategoricalParameter) and isinstance(theirs, ChoiceParameter) and not mine.descriptors:
        others = [value for value in theirs.values if not mine.allows(value)]
        return CategoricalParameter.model_construct(name=mine.name, type=mine.type, values=[*mine.values, *others])
    return (mine or theirs).model_copy(update={"when": None})
