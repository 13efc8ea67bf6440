"""The table of utilities. Each is built on the latent scale, where greater is better."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction, PosteriorMean, UpperConfidenceBound, qMaxValueEntropy
from botorch.acquisition.analytic import LogProbabilityOfImprovement
from botorch.models.model import Model
from botorch.utils.safe_math import log_softplus, logmeanexp
from torch import Tensor

from nextpoint.engine.acquisition.boxes import Boxes
from nextpoint.engine.acquisition.hypervolume import LogEHVI, LogHypervolumeImprovement, LogProbabilityOfNonDominance
from nextpoint.engine.acquisition.improvement import AugmentedLogEI
from nextpoint.engine.acquisition.lookahead import LEAST, EntropySearch, KnowledgeGradient, PredictiveEntropySearch
from nextpoint.engine.models.combined import members
from nextpoint.engine.models.outcome import Outcome
from nextpoint.engine.models.posteriors import conditioned, draws, moments, noise_variance
from nextpoint.engine.models.warp import Warp
from nextpoint.engine.optim.search import evaluate
from nextpoint.space.axes import Array
from nextpoint.spec import plugins

# On the latent scale, or the greatest expected improvement where that is less, since a margin that is out of reach
# only rewards doubt. With no margin the likeliest improvement is an infinitely small step from the best point.
PI_MARGIN = 0.1
# The searches for the optimum's location, and the knowledge gradient, look at this many of the likeliest optima.
REPRESENTERS = 24
# Max-value entropy search averages over this many draws of the optimum's value.
OPTIMA = 32
# On the latent scale: how sharply a value that is no logarithm turns into a promised gain.
SOFTENING = 0.1


def growing_kappa(step: int, points: float) -> float:
    """The root of a fifth of Srinivas et al.'s beta, at a delta of 0.1, for a space cut into at most 1,000 points."""
    return math.sqrt(2 * math.log(min(points, 1_000) * step**2 * math.pi**2 / (6 * 0.1)) / 5)


@dataclass
class Inputs:
    """What a utility is built from."""

    model: Model
    best_f: float
    baseline: Array
    """The rows of good results."""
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
        leader = int(moments(self.model, self.contenders)[0].argmax())
        drawn = draws(self.model, self.contenders, 16 * REPRESENTERS, self.rng).argmax(axis=1).tolist()
        # Where the model is sure, the contenders' own order fills the set.
        numbers = dict.fromkeys([leader, *drawn, *range(len(self.contenders))])
        return self.contenders[list(numbers)[:REPRESENTERS]]

    @cached_property
    def margin(self) -> float:
        return min(PI_MARGIN, math.exp(evaluate(AugmentedLogEI(self.model, self.best_f), self.contenders).max()))

    def drawn(self, model: Model) -> Model:
        """Its posterior mean is a function drawn at the contenders, and interpolated between them.

        BoTorch's pathwise sampling does not take a trend, other tasks or a network's features.
        """
        member = (each := members(model))[self.rng.integers(len(each))]
        return conditioned(member, self.contenders, draws(member, self.contenders, 1, self.rng)[0])


class Average(AcquisitionFunction):
    """Of one acquisition under each member of a mixture."""

    def __init__(self, model: Model, terms: Sequence[AcquisitionFunction]) -> None:
        super().__init__(model)
        self.terms, self._log = torch.nn.ModuleList(terms), terms[0]._log

    def forward(self, X: Tensor) -> Tensor:
        values = torch.stack([term(X) for term in self.terms])
        return logmeanexp(values, dim=0) if self._log else values.mean(dim=0)


class LogExcess(AcquisitionFunction):
    """The logarithm of a softened excess over a level. It keeps the order, and lets weights multiply any utility."""

    _log = True

    def __init__(self, acquisition: AcquisitionFunction, level: float, softening: float = SOFTENING) -> None:
        super().__init__(acquisition.model)
        self.acquisition, self.level, self.softening = acquisition, level, softening

    def forward(self, X: Tensor) -> Tensor:
        return log_softplus(self.acquisition(X) - self.level, tau=self.softening)


def _averaged(build: Callable[[Inputs, Model], AcquisitionFunction]) -> Callable[[Inputs], AcquisitionFunction]:
    def averaged(inputs: Inputs) -> AcquisitionFunction:
        terms = [build(inputs, member) for member in members(inputs.model)]
        return Average(inputs.model, terms) if terms[1:] else terms[0]

    return averaged


def _double(number: float) -> Tensor:
    return torch.tensor(number, dtype=torch.float64)


def _max_value_entropy(inputs: Inputs, model: Model) -> AcquisitionFunction:
    # Without `train_inputs`, it would draw the optimum among all the results too, feasible or not.
    rows = torch.tensor(inputs.contenders)
    search = qMaxValueEntropy(model, rows[1:], num_mv_samples=OPTIMA, use_gumbel=False, train_inputs=rows[:1])
    return LogExcess(search, 0.0, LEAST)


def _gain(logs: Array, best: float, warp: Warp) -> Array:
    """The warp is a straight line beyond the best result."""
    return warp.in_units(np.exp(logs), warp.values(np.array(best)))


def _best_after(logs: Array, best: float, warp: Warp) -> Array:
    return warp.values(np.array(best)) + warp.sign * _gain(logs, best, warp)


def _unwarped(latent: Array, _: float, warp: Warp) -> Array:
    return warp.values(latent)


def _expected_volume(_: Inputs, outcomes: list[Outcome], boxes: Boxes) -> AcquisitionFunction:
    return LogEHVI(outcomes, boxes)


def _drawn_volume(inputs: Inputs, outcomes: list[Outcome], boxes: Boxes) -> AcquisitionFunction:
    return LogHypervolumeImprovement([replace(each, model=inputs.drawn(each.model)) for each in outcomes], boxes, 0.0)


class Entry(NamedTuple):
    build: Callable[[Inputs], AcquisitionFunction]
    quantity: str | None = None
    in_units: Callable[[Array, float, Warp], Array] = lambda logs, *_: np.exp(logs)
    """The quantity in the user's units and direction, from the acquisition's values and the latent best."""
    on_front: Callable[[Inputs, list[Outcome], Boxes], AcquisitionFunction] | None = None
    """For several objectives. Without it, each suggestion takes a random weighted sum of them."""
    looks_ahead: bool = False
    """Whether it is greatest near the representers, which the search should then be told of."""


_improvement = _averaged(lambda at, model: AugmentedLogEI(model, at.best_f))

UTILITIES: dict[str, Entry] = {
    "auto": Entry(
        _averaged(lambda at, model: AugmentedLogEI(model, at.best_f, noise_variance(model, at.baseline[:1]).item())),
        on_front=_expected_volume,
    ),
    "ei": Entry(_improvement, "expected improvement", _gain, _expected_volume),
    # The loss is the best value less the improvement, whose logarithm keeps a gradient where the loss is flat.
    "expected_loss": Entry(_improvement, "expected best value after this trial", _best_after, _expected_volume),
    "pi": Entry(
        _averaged(lambda at, model: LogProbabilityOfImprovement(model, _double(at.best_f + at.margin))),
        "probability of improvement",
        on_front=lambda _, outcomes, boxes: LogProbabilityOfNonDominance(outcomes, boxes, PI_MARGIN),
    ),
    "lcb": Entry(
        _averaged(lambda at, model: UpperConfidenceBound(model, _double(at.kappa**2))),
        "optimistic bound",
        _unwarped,
        lambda at, outcomes, boxes: LogHypervolumeImprovement(outcomes, boxes, at.kappa),
    ),
    "thompson": Entry(
        lambda at: PosteriorMean(at.drawn(at.model)), "value of a drawn function", _unwarped, _drawn_volume
    ),
    "knowledge_gradient": Entry(
        _averaged(lambda at, model: KnowledgeGradient(model, at.representers)),
        "expected gain in the best predicted value",
        _gain,
        looks_ahead=True,
    ),
    "entropy_search": Entry(
        _averaged(lambda at, model: EntropySearch(model, at.representers)),
        "nats about the optimum's location",
        looks_ahead=True,
    ),
    "predictive_entropy_search": Entry(
        _averaged(lambda at, model: PredictiveEntropySearch(model, at.representers)),
        "nats about the optimum's location",
        looks_ahead=True,
    ),
    "max_value_entropy_search": Entry(
        _averaged(_max_value_entropy), "nats about the optimum's value", looks_ahead=True
    ),
}


def entry_for(kind: str) -> Entry:
    """A built-in utility, or one from a package that the operator has installed."""
    if kind in UTILITIES:
        return UTILITIES[kind]
    build = plugins.load(plugins.ACQUISITIONS, kind)
    return Entry(lambda at: build(model=at.model, best_f=at.best_f, X_baseline=torch.tensor(at.baseline)))
