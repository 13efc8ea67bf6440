"""The most probable hyperparameters of a structured GP."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import block_diag, lapack

from nextpoint.engine.ascent import ascend
from nextpoint.engine.hyperparameters import LENGTHSCALES, Prior, Priors, priors
from nextpoint.engine.kernels import Kernel, correlation_and_slope, squared_distances
from nextpoint.engine.likelihood import cholesky
from nextpoint.engine.structured.covariance import LEVEL_VARIANCE, Component, Covariance, Stationary
from nextpoint.engine.structured.process import StructuredGP
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.work import State

# The vector of logarithms is these, then an amplitude for each component, then a lengthscale for each column.
NOISE, GROWTH, OUTPUTSCALE = range(3)
SCALARS = [
    # The variance of a result at a distance of 0, and the factor by which it is greater at a distance of 1.
    Prior(1e-3, 4.0, 1e-8, 2.0),
    Prior(4.0, 2.0, 1.0, 1e6),
    # Components may explain nearly everything, so this may be smaller than in a plain GP.
    Prior(0.5, 1.5, 1e-4, 1e3),
]
LEARN_FROM = 200
COLD_STEPS, WARM_STEPS = 30, 10
# Up to this many results every refit learns, and from a cold start too. Beyond, it waits for GROWN times as many.
FEW, GROWN = 40, 1.05


@dataclass(frozen=True)
class Structure:
    """Everything about a model but its hyperparameters."""

    space: Space
    terms: Sequence[tuple[Component, Prior]]
    """Each component, with the prior of its amplitude."""
    inputs: Callable[[Array], Array] = np.asarray
    """From rows to what the stationary kernel sees."""
    distance: Callable[[Array], Array] = field(default=lambda x: np.zeros(len(x)))
    """What noise grows with."""
    kernel: Kernel = "matern52"

    @property
    def components(self) -> list[Component]:
        return [component for component, _ in self.terms]

    def priors(self) -> Priors:
        usual = priors(tuple(axis.width for axis in self.space.axes.values()))
        median, spread, low, high = np.array([*SCALARS, *(prior for _, prior in self.terms)]).T
        return Priors(
            np.r_[np.log(median), usual.centre[LENGTHSCALES]],
            block_diag(np.diag(spread**-2), usual.precision[LENGTHSCALES, LENGTHSCALES]),
            np.r_[np.log(low), usual.low[LENGTHSCALES]],
            np.r_[np.log(high), usual.high[LENGTHSCALES]],
        )

    def covariance(self, logs: Array) -> Covariance:
        amplitudes, lengthscales = np.split(np.exp(logs[OUTPUTSCALE:]), [1 + len(self.components)])
        stationary = Stationary(self.kernel, lengthscales, self.inputs)
        return Covariance(stationary, self.components, amplitudes, self.space.ordered)

    def noise(self, logs: Array, x: Array) -> Array:
        return np.exp(logs[NOISE] + logs[GROWTH] * self.distance(x))


@dataclass(frozen=True)
class Learnt:
    structure: Structure
    logs: Array
    count: int
    """How many results there were when `logs` were last improved."""

    def noise(self, x: Array) -> Array:
        return self.structure.noise(self.logs, x)

    def process(self, x: Array, y: Array, told: Array | float = 0.0) -> StructuredGP:
        return StructuredGP(self.structure.covariance(self.logs), x, y, self.noise(x) + told)

    def state(self) -> State:
        return {"logs": self.logs.tolist(), "count": self.count}


def is_due(state: State, count: int) -> bool:
    """Whether a refit on this many results should move the hyperparameters in a `Learnt.state()`."""
    last = state.get("count")
    return count <= FEW or not isinstance(last, int) or not last < count < GROWN * last


def learn(structure: Structure, x: Array, y: Array, told: Array, *, count: int, state: State, refit: bool) -> Learnt:
    """`y` is standardised, `told` holds known noise variances, and `count` is the number of results before thinning."""
    prior, stored = structure.priors(), state.get("logs")
    fits = isinstance(stored, list) and len(stored) == len(prior.centre) and isinstance(state.get("count"), int)
    warm = [np.clip(np.array(stored), prior.low, prior.high)] if fits else []
    if warm and not (refit and is_due(state, count)):
        return Learnt(structure, warm[0], state["count"])
    kept = thinned(y, LEARN_FROM, -structure.distance(x))
    density = Density(structure, x[kept], y[kept], told[kept])
    starts = [*warm, prior.centre] if count <= FEW or not warm else warm

    def function(batch: Array) -> tuple[Array, Array]:
        values, gradients = zip(*map(density, batch), strict=True)
        return np.array(values), np.array(gradients)

    strides = np.array([1.0 if start is prior.centre else 0.4 for start in starts])
    steps = WARM_STEPS if warm else COLD_STEPS
    found, values = ascend(
        function, np.array(starts), prior.low, prior.high, steps=steps, stride=strides, tolerance=0.01
    )
    if warm and not np.isfinite(values.max()):
        return learn(structure, x, y, told, count=count, state={}, refit=True)
    return Learnt(structure, found[values.argmax()], count)


def thinned(merit: Array, most: int, rank: Array | None = None) -> np.ndarray:
    """The indices of at most `most` results: the best, the newest, those of the highest rank, and an even sample."""
    lottery = np.arange(len(merit)) * ((math.sqrt(5) - 1) / 2) % 1
    share = most // 5
    lottery[-share:] = -1
    for order in (merit, merit if rank is None or not np.ptp(rank) else rank):
        lottery[np.argsort(order, kind="stable")[-share:]] = -1
    return np.sort(np.argsort(lottery, kind="stable")[:most])


class Density:
    """The log posterior of the vector of logarithms, up to a constant, with its gradient."""

    def __init__(self, structure: Structure, x: Array, y: Array, told: Array) -> None:
        self.kernel, self.prior, self.y, self.told = structure.kernel, structure.priors(), y, told
        self.inputs, self.distance = structure.inputs(x), structure.distance(x)
        features = [component.features(x) for component in structure.components]
        self.parts = np.array([each.between(a, a) for each, a in zip(structure.components, features, strict=True)])

    def __call__(self, logs: Array) -> tuple[float, Array]:
        amplitudes, lengthscales = np.split(np.exp(logs[OUTPUTSCALE:]), [1 + len(self.parts)])
        noise, count = np.exp(logs[NOISE] + logs[GROWTH] * self.distance), len(self.y)
        scaled = (self.inputs - self.inputs.mean(axis=0)) / lengthscales
        stationary, slope = correlation_and_slope(self.kernel, squared_distances(scaled, scaled))
        covariance = LEVEL_VARIANCE + amplitudes[0] * stationary + np.tensordot(amplitudes[1:], self.parts, 1)
        covariance.flat[:: count + 1] += noise + self.told
        try:
            factor = cholesky(covariance)
        except np.linalg.LinAlgError:
            return -math.inf, np.zeros_like(logs)
        weights = lapack.dpotrs(factor, self.y, lower=True)[0]
        lower = np.tril(lapack.dpotri(factor, lower=True)[0])
        # The log likelihood's derivative by each entry of the covariance.
        pull = 0.5 * (np.outer(weights, weights) - lower - np.tril(lower, -1).T)
        by_noise = pull.diagonal() * noise
        by_amplitudes = amplitudes * np.r_[np.vdot(pull, stationary), np.tensordot(self.parts, pull, 2)]
        pull = pull * slope * amplitudes[0]
        by_lengthscales = 4 * (np.einsum("ij,ij->j", scaled, pull @ scaled) - pull.sum(axis=1) @ scaled**2)
        offset = logs - self.prior.centre
        by_prior = -self.prior.precision @ offset
        value = -0.5 * weights @ self.y - np.log(factor.diagonal()).sum() + 0.5 * offset @ by_prior
        return value, by_prior + np.r_[by_noise.sum(), by_noise @ self.distance, by_amplitudes, by_lengthscales]
