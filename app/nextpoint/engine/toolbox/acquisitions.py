"""The table of acquisitions. Each is built on the latent scale, where greater is better."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from botorch.acquisition.max_value_entropy_search import qMaxValueEntropy
from scipy.special import logsumexp, softmax

from nextpoint.engine.scores import Acquisition, Bound, LogEI, LogProbability, Score, TensorScore, as_score
from nextpoint.engine.search import BRIEF, THOROUGH, Effort
from nextpoint.engine.toolbox.lookahead import LEAST, EntropySearch, KnowledgeGradient, PredictiveEntropySearch
from nextpoint.engine.toolbox.representers import draws
from nextpoint.engine.toolbox.surrogate import Surrogate
from nextpoint.engine.warp import Warp
from nextpoint.space.axes import Array
from nextpoint.spec.methods import AcquisitionKind

# On the latent scale. With no margin the likeliest improvement is an infinitely small step from the best point.
PI_MARGIN = 0.1
# The searches for the optimum's location, and the knowledge gradient, look at this many of the likeliest optima.
REPRESENTERS = 24
# Max-value entropy search averages over this many draws of the optimum's value.
OPTIMA = 32
WITHOUT_GRADIENT = Effort(candidates=128, starts=2, steps=16, hops=2), Effort(candidates=64, starts=2, steps=8, hops=1)


def growing_kappa(step: int, points: float) -> float:
    """The root of a fifth of Srinivas et al.'s beta, at a delta of 0.1, for a space cut into at most 1,000 points."""
    return math.sqrt(2 * math.log(min(points, 1_000) * step**2 * math.pi**2 / (6 * 0.1)) / 5)


@dataclass
class Situation:
    """What an acquisition is built from."""

    model: Surrogate
    best: float
    warp: Warp
    kappa: float
    rng: np.random.Generator
    find_contenders: Callable[[], Array]

    @cached_property
    def contenders(self) -> Array:
        """A few hundred legal rows where the optimum may be."""
        return self.find_contenders()

    @cached_property
    def representers(self) -> Array:
        """The contender with the best mean, and then distinct draws of the optimum."""
        leader = int(self.model.moments(self.contenders)[0].argmax())
        drawn = draws(self.model, self.contenders, 16 * REPRESENTERS, self.rng).argmax(axis=1).tolist()
        # Where the model is sure, the contenders' own order fills the set.
        numbers = dict.fromkeys([leader, *drawn, *range(len(self.contenders))])
        return self.contenders[list(numbers)[:REPRESENTERS]]

    def gain(self, logs: Array) -> Array:
        """Latent gains in the user's units. The warp is a straight line beyond the best result."""
        return np.exp(logs) / self.warp.slope(self.warp.values(np.array(self.best)))


class Average:
    """Of one acquisition under each member of a surrogate."""

    def __init__(self, terms: Sequence[Score], *, logarithm: bool) -> None:
        self.terms, self.logarithm, self.differentiable = terms, logarithm, terms[0].differentiable

    def _combined(self, values: Array) -> Array:
        return logsumexp(values, axis=0) - math.log(len(values)) if self.logarithm else values.mean(axis=0)

    def values(self, x: Array) -> Array:
        return self._combined(np.array([term.values(x) for term in self.terms]))

    def values_and_gradients(self, x: Array) -> tuple[Array, Array]:
        values, gradients = map(np.array, zip(*(term.values_and_gradients(x) for term in self.terms), strict=True))
        shares = softmax(values, axis=0) if self.logarithm else np.full_like(values, 1 / len(values))
        return self._combined(values), (shares[..., None] * gradients).sum(axis=0)


class Method(NamedTuple):
    build: Callable[[Situation, Any], Score | Acquisition]
    """For one member, given as a surrogate."""
    quantity: str
    in_units: Callable[[Situation, Array], Array] = lambda _, logs: np.exp(logs)
    """The quantity, in the user's units and direction, from the score."""
    logarithm: bool = True
    averaged: bool = True
    """Else one member is drawn."""
    looks_ahead: bool = False
    """Whether it is greatest near the representers, which the search should then be told of."""
    efforts: tuple[Effort, Effort] = THOROUGH, BRIEF

    def score(self, situation: Situation) -> Score:
        parts = situation.model.parts
        parts = parts if self.averaged else [parts[situation.rng.integers(len(parts))]]
        terms = [as_score(self.build(situation, part)) for part in parts]
        return terms[0] if len(terms) == 1 else Average(terms, logarithm=self.logarithm)


def _thompson(situation: Situation, model: Surrogate) -> Score | Acquisition:
    (member,) = model.members
    return member.path(member.process, situation.rng)


def _max_value_entropy(situation: Situation, model: Surrogate) -> Score:
    search = qMaxValueEntropy(model, torch.tensor(situation.contenders), num_mv_samples=OPTIMA, use_gumbel=False)
    return TensorScore(lambda X: (search(X).clamp_min(0) + LEAST).log(), differentiable=False)


def _expected_improvement(situation: Situation, model: Any) -> Score:
    return LogEI(model, situation.best)


def _expected_loss(situation: Situation, logs: Array) -> Array:
    return situation.warp.values(np.array(situation.best)) + situation.warp.sign * situation.gain(logs)


def _unwarped(situation: Situation, latent: Array) -> Array:
    return situation.warp.values(latent)


METHODS: dict[AcquisitionKind, Method] = {
    "pi": Method(lambda at, model: LogProbability(model, at.best + PI_MARGIN), "probability of improvement"),
    "ei": Method(_expected_improvement, "expected improvement", Situation.gain),
    # The loss is the best value less the improvement, whose logarithm keeps a gradient where the loss is flat.
    "expected_loss": Method(_expected_improvement, "expected best value after this trial", _expected_loss),
    "lcb": Method(lambda at, model: Bound(model, at.kappa), "optimistic bound", _unwarped, logarithm=False),
    "thompson": Method(_thompson, "value of a drawn function", _unwarped, logarithm=False, averaged=False),
    "knowledge_gradient": Method(
        lambda at, model: KnowledgeGradient(model, at.representers),
        "expected gain in the best predicted value",
        Situation.gain,
        looks_ahead=True,
    ),
    "entropy_search": Method(
        lambda at, model: EntropySearch(model, at.representers),
        "nats about the optimum's location",
        looks_ahead=True,
        efforts=WITHOUT_GRADIENT,
    ),
    "predictive_entropy_search": Method(
        lambda at, model: PredictiveEntropySearch(model, at.representers),
        "nats about the optimum's location",
        looks_ahead=True,
    ),
    "max_value_entropy_search": Method(
        _max_value_entropy, "nats about the optimum's value", looks_ahead=True, efforts=WITHOUT_GRADIENT
    ),
}
