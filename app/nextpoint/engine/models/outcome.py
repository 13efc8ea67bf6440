"""One metric's fitted model, and what it was fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from botorch.models.model import Model
from gpytorch.kernels import Kernel

from nextpoint.engine.models.basis import Basis
from nextpoint.engine.models.fidelity import FidelityScale
from nextpoint.engine.models.forecast import Forecast
from nextpoint.engine.models.posteriors import conditioned, moments
from nextpoint.engine.models.priors import LogNormal
from nextpoint.engine.models.results import Results
from nextpoint.engine.models.warp import Warp
from nextpoint.engine.optim.embedding import Embedding
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.method import Surrogate
from nextpoint.spec.work import State


@dataclass(frozen=True)
class Training:
    """What to fit, and from what start."""

    space: Space
    results: Results
    """At least one."""
    surrogate: Surrogate = field(default_factory=Surrogate)
    sign: float = 1.0
    """1 when greater values are better."""
    warp: Warp | bool = False
    """One to use, or whether to learn one."""
    state: State = field(default_factory=dict)
    """An earlier `Outcome.state`: the warm start, or without `refit` the answer. One that does not fit is ignored."""
    refit: bool = True
    kernels: Sequence[tuple[Kernel, LogNormal]] = ()
    """Further summands of the covariance, each with the prior of its variance."""
    mean: tuple[Basis, Array] | None = None
    """Functions that are added to the prior mean, and their weights."""
    fidelity: FidelityScale | None = None
    embedding: Embedding | None = None
    device: str = "cpu"
    forecasts: int = 0
    """How many of the last results were forecast, not measured. Their errors say nothing of a new result's noise."""

    @property
    def measured(self) -> Results:
        return self.results[np.arange(len(self.results) - self.forecasts)]

    def random(self) -> np.random.Generator:
        """Seeds torch too. It depends on the results alone, so that every reading of them agrees."""
        return seeded(self.space.definition.seed or 0, len(self.results), 1)


def seeded(*numbers: int) -> np.random.Generator:
    rng = np.random.default_rng(numbers)
    torch.default_generator.manual_seed(int(rng.integers(2**62)))
    return rng


@dataclass(frozen=True)
class Outcome:
    results: Results
    warp: Warp
    model: Model
    """On the latent scale."""
    state: State
    description: State
    """The hyperparameters, for people."""
    told_at: Callable[[Array], Array | float] = lambda x: 0.0
    """The part of the model's noise for a new result that comes from sems, as it is at the best value."""
    possible: tuple[float, float] = (-np.inf, np.inf)
    """The values that forecasts keep within."""

    def forecast(self, x: Array) -> Forecast:
        mean, variance = moments(self.model, x)
        noise = moments(self.model, x, observation_noise=True)[1] - variance
        # A sem is in the user's units, so the warp shrinks it where results are poor.
        shrunk = (self.warp.slope(self.warp.values(mean)) / self.warp.slope(np.array(self.warp.best))) ** 2
        noise = np.maximum(noise + self.told_at(x) * (shrunk - 1), 0)
        return Forecast(self.warp, mean, variance, noise, self.possible)

    def given(self, x: Array, y: Array, noise: Array) -> Self:
        return replace(self, model=conditioned(self.model, x, y, noise))

    def given_mean(self, x: Array) -> Self:
        """As if the function were known to equal its posterior mean at these rows (the kriging believer)."""
        return replace(self, model=conditioned(self.model, x, moments(self.model, x)[0])) if len(x) else self
