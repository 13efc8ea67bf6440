"""Learning from related experiments: each is weighted by how well it ranks the results here.

Their weighted scores are the GP's prior mean, and the ways in which they differ are a term of its covariance. They
also give the points to start from (Wistuba et al. 2018; Feurer et al. 2022).
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.special import expit, logsumexp, softmax

from nextpoint.engine.models.basis import BasisKernel, Features
from nextpoint.engine.models.closed_forms import correlation
from nextpoint.engine.models.outcome import Outcome, Training
from nextpoint.engine.models.posteriors import joint
from nextpoint.engine.models.priors import LogNormal
from nextpoint.engine.models.results import Results, least, subsample
from nextpoint.engine.models.source import Source, Sources, normal_scores
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.work import State

# So many relatives are kept in each round. Those with any weight hold at most so many results, which bounds its time.
MOST_KEPT, MOST_RESULTS = 16, 800
# How many of the results here the relatives are judged on.
JUDGED = 40
# The rank correlations that a relative of some use may have with this experiment, each as likely.
ALIKE = np.array([0.3, 0.5, 0.7, 0.85, 0.95])
# The prior odds that the relatives are of use.
ODDS = 4.0
# The power of the evidence in a weight. A blend of the better relatives ranks better than the best alone.
TEMPER = 0.7
# Beside one relative whose weight times its correlation is this high, a trend would claim what that can explain.
CLOSE = 0.65
# The variance of a relative's coefficient, for each unit of its weight.
VARIANCE = LogNormal(0.3, 1.5, 1e-6, 100.0)
# Where a relative scores the results here alike, its differences must not be stretched to look informative.
LEAST_SPREAD = 0.3
# Results this near, as a share of the cube's diagonal, share their say in a correlation.
NEAR = 0.15
# How many of the relatives' best rows are scored as places to start from.
CANDIDATES = 200
# Starts differ by more than this share of some range. A converged relative's best results are all one point.
APART = 0.1
# How many rows a reported correlation is taken over.
SURVEYED = 96


class Standing(NamedTuple):
    """A relative's, given the results here."""

    weight: float
    expected: float
    """The correlation that it is expected to have, if it is of use."""


class Transfer:
    """What one metric learns from the relatives."""

    def __init__(
        self, space: Space, sources: list[Source], results: Results | None, sign: float, stored: State
    ) -> None:
        """The `stored` state's standings are used as they are, if it has any for these sources."""
        self._sources = [each for each in sources if _is_standing(stored.get(each.name))]
        found = [Standing(*stored[each.name]) for each in self._sources]
        if not sum(each.weight for each in found):
            self._sources, found = sources, _standings(space, sources, results, sign)
        self._shares = np.array([each.weight for each in found])
        self.trust = float(self._shares.sum())
        """The chance that the relatives are of use."""
        kept = least(-self._shares, MOST_KEPT)
        used = kept[np.cumsum([self._sources[index].size for index in kept]) <= MOST_RESULTS]
        self._used, weights = Sources([self._sources[index] for index in used]), np.zeros(len(found))
        weights[used] = self._shares[used] / self._shares[used].sum() * self.trust
        self.standings = {self._sources[at].name: found[at]._replace(weight=float(weights[at])) for at in kept}
        """The weightiest first."""

    def state(self) -> State:
        return {name: list(each) for name, each in self.standings.items()}

    def informed(self, training: Training) -> Training:
        """With the relatives in its prior. Each one's scores are standardised over the results, as their values are."""
        used, width = self._used, training.space.width
        weights, expected = np.array([self.standings[each.name] for each in used.members]).T
        scores = used(training.results.x[subsample(len(training.results), 4 * JUDGED)])[0]
        centres, scales = scores.mean(axis=0), np.sqrt(weights) / np.hypot(scores.std(axis=0), LEAST_SPREAD)

        # The mean and the kernel read the same rows, one after the other.
        @lru_cache(maxsize=2)
        def remembered(rows: bytes) -> Features:
            values, gradient = used(np.frombuffer(rows).reshape(-1, width))
            return (values - centres) * scales, lambda by_values: gradient(by_values * scales)

        def basis(x: Array) -> Features:
            return remembered(x.tobytes())

        if (weights * expected).max() > CLOSE:
            terms = [each for each in training.surrogate.terms if each == "fidelity_bias"]
            training = replace(training, surrogate=training.surrogate.model_copy(update={"terms": terms}))
        mean = basis, np.sqrt(weights) * expected
        return replace(training, kernels=[(BasisKernel(basis), VARIANCE)], mean=mean)

    def correlations(self, outcome: Outcome, space: Space) -> dict[str, float]:
        """Of each kept relative with the model, across the space. What the model is unsure of counts against."""
        kept = [each for each in self._sources if each.name in self.standings]
        rows = np.vstack([space.sample(SURVEYED, np.random.default_rng(0)), space.snapped(outcome.results.x[-2:])])
        mean, covariance = (each.numpy(force=True) for each in joint(outcome.model, torch.tensor(rows)))
        # Doubt about the function's level moves every row alike, and is no part of its spread.
        scores, doubt = Sources(kept)(rows)[0], max(covariance.diagonal().mean() - covariance.mean(), 0)
        spreads = np.sqrt(mean.var() + doubt) * scores.std(axis=0) + 1e-12
        found = (mean - mean.mean()) @ scores / len(rows) / spreads
        return {each.name: float(np.clip(number, -1, 1)) for each, number in zip(kept, found, strict=True)}

    def first_rows(self, space: Space, taken: Array) -> Array:
        """Legal rows among every relative's best: first those that most improve on `taken`, in their eyes."""
        sources = Sources(self._sources)
        rows = _legal(space, sources.best(CANDIDATES))
        rows = rows[(cdist(rows, taken, "chebyshev") > APART).all(axis=1)]
        scores, attained = sources(rows)[0], sources(taken[-JUDGED:])[0].max(axis=0, initial=-np.inf)
        # A little credit for the score itself orders the rows that improve on nothing.
        return rows[least(-(np.maximum(scores, attained) + 1e-3 * scores) @ self._shares, len(rows))]

    def best_rows(self, space: Space, count: int) -> Array:
        """Of the weightiest relatives."""
        return _legal(space, self._used.best(count))


def _legal(space: Space, rows: Array) -> Array:
    """Random values stand in for NaN."""
    others = np.resize(space.sample(len(rows), np.random.default_rng(space.definition.seed)), rows.shape)
    return space.legal(np.where(np.isnan(rows), others, rows))


def _is_standing(stored: object) -> bool:
    if not isinstance(stored, list) or len(stored) != len(Standing._fields):
        return False
    return all(isinstance(each, float) and abs(each) <= 1 for each in stored) and stored[0] >= 0


def _standings(space: Space, sources: list[Source], results: Results | None, sign: float) -> list[Standing]:
    logs = np.zeros((len(sources), len(ALIKE)))
    if results and np.ptp(merits := normal_scores(sign * results.values)):
        kept = subsample(len(merits), JUDGED, least(-merits, JUDGED // 4))
        x = results.x[kept]
        scores = Sources(sources)(x)[0]
        found, count = _agreement(x, merits[kept], normal_scores(scores), len(space.axes))
        # A relative that scores these results nearly alike makes little claim about their order.
        alike = np.outer(scores.std(axis=0) / np.hypot(scores.std(axis=0), LEAST_SPREAD), ALIKE)
        # Jeffreys' approximation to the likelihood of each correlation, over that of none.
        logs = (count - 1) / 2 * np.log1p(-(alike**2)) - (count - 1.5) * np.log1p(-found[:, None] * alike)
    evidence, overlap = logsumexp(logs, axis=1, b=1 / len(ALIKE)), np.array([len(each.shared) for each in sources])
    # Among many unrelated experiments one will agree by chance, which the mean over all of them allows for.
    trust = expit(math.log(ODDS) + logsumexp(evidence, b=overlap / overlap.sum()))
    weights = trust * softmax(TEMPER * evidence + np.log(overlap))
    return [Standing(*row) for row in np.column_stack([weights, softmax(logs, axis=1) @ ALIKE]).tolist()]


def _agreement(x: Array, merits: Array, scores: Array, dimensions: int) -> tuple[Array, float]:
    """The correlation of each column of scores with the merits, and how many results that is worth.

    A search leaves a cluster of results whose order no relative can know, so neighbours share their say.
    """
    says = 1 / correlation("matern52", x, x, np.full(x.shape[1], NEAR * math.sqrt(dimensions))).sum(axis=1)
    columns = np.column_stack([merits, scores])
    columns = (columns - says @ columns / says.sum()) * np.sqrt(says)[:, None]
    columns /= np.linalg.norm(columns, axis=0) + 1e-9
    return columns[:, 0] @ columns[:, 1:], max((says.sum() + len(x)) / 2, 2)
