"""The engine's GP with the squared-exponential kernel, fitted so that it may interpolate almost exactly."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from gpytorch.means import ConstantMean, ZeroMean

from nextpoint.engine.models import fitting
from nextpoint.engine.models.closed_forms import correlation
from nextpoint.engine.models.gp import ClosedFormGP
from nextpoint.engine.models.kernels import MixedKernel, scaled
from nextpoint.engine.models.likelihood import ClosedFormMarginalLogLikelihood
from nextpoint.engine.models.noise import ResultNoise, RowNoise
from nextpoint.engine.models.posteriors import moments
from nextpoint.engine.models.priors import Layout, LogNormal, declare, normal_prior
from nextpoint.space.axes import Array

# In standard deviations of the measure. The least sets how many nodes the kernel integrals may need.
LENGTHSCALE = LogNormal(1.5, 1.0, 0.03, 100.0)
# The outputscale, as a multiple of the values' mean square.
OUTPUTSCALES = (1e-3, 1e6)
# The least nugget sets the best accuracy that can be reached: about its square root at any one point.
NUGGET = LogNormal(1e-5, None, 1e-11, 10.0)
# Noise and fine detail are rival explanations, and a climb seldom crosses from one to the other.
COLD_NUGGETS = (1e-5, 0.1)
# On the logarithm. It is so wide that it only pulls gently towards a small nugget, where the likelihood is flat.
NUGGET_PRIOR = normal_prior(-500.0, 100.0)
WARM_STEPS, COLD_STEPS = 8, 30


class Hyperparameters(NamedTuple):
    lengthscales: list[float]
    outputscale: float
    nugget: float
    """Learnt noise, as a share of the outputscale. It also absorbs what is too rough for the kernel."""


class Data(NamedTuple):
    t: Array
    y: Array
    noise: Array
    """Told variances."""
    mean: float | None
    """None takes the most likely constant."""


def _size(data: Data) -> float:
    return max(float(np.var(data.y) if data.mean is None else np.mean(data.y**2)), 1e-24) + float(np.median(data.noise))


def _gp(data: Data, hyperparameters: Hyperparameters) -> ClosedFormGP:
    count, dimensions = data.t.shape
    stationary = MixedKernel("se", Layout((1,) * dimensions))
    declare(stationary.base_kernel, "lengthscale", LENGTHSCALE, np.full((1, dimensions), math.log(LENGTHSCALE.median)))
    kernel = scaled(stationary, LogNormal(1.0, None, *(_size(data) * each for each in OUTPUTSCALES)))
    noise = ResultNoise(nugget=NUGGET._replace(median=hyperparameters.nugget), relative_to=kernel)
    noise.register_prior("nugget_prior", NUGGET_PRIOR, "raw_nugget")
    stationary.base_kernel.lengthscale = torch.tensor(hyperparameters.lengthscales, dtype=torch.float64)
    kernel.outputscale = torch.tensor(hyperparameters.outputscale, dtype=torch.float64)
    rows, mean = RowNoise(data.noise, np.zeros(count), np.ones(count)), ZeroMean() if data.mean == 0 else ConstantMean()
    return ClosedFormGP(data.t, data.y, rows, covar_module=kernel, mean_module=mean, noise=noise)


class Process:
    """What quadrature needs of a GP's inside. Matrices here are in units of the outputscale."""

    def __init__(self, data: Data, hyperparameters: Hyperparameters) -> None:
        self.data, self.t, self.y, self.hyperparameters = data, data.t, data.y, hyperparameters
        self.lengthscales, self.outputscale = np.array(hyperparameters.lengthscales), hyperparameters.outputscale
        self.model = _gp(data, hyperparameters).freeze()
        if data.mean is None:
            self.model.fit_constant()
        elif data.mean:
            self.model.mean_module.constant = torch.tensor(data.mean, dtype=torch.float64)
        self.mean = self.model.factor.prior.mean.constant
        self._whitener = self.model.factor.whitener * math.sqrt(self.outputscale)
        self.usual_noise = hyperparameters.nugget + float(np.median(data.noise)) / self.outputscale

    def correlation(self, left: Array, right: Array) -> Array:
        return correlation("se", left, right, self.lengthscales)

    def whiten(self, values: Array) -> Array:
        """L^-1 values, where L L' = K."""
        return self._whitener @ values

    def solve(self, values: Array) -> Array:
        """K^-1 values."""
        return self._whitener.T @ self.whiten(values)

    @cached_property
    def alpha(self) -> Array:
        return self.solve(self.y - self.mean)

    def predict(self, t: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation, in the units of y."""
        mean, variance = moments(self.model, t)
        return mean, np.sqrt(variance)

    def interval(self, t: Array, deviations: float) -> tuple[Array, Array, Array]:
        """As `predict`, with the half-width of an interval for a new observation."""
        mean, std = self.predict(t)
        return mean, std, deviations * np.sqrt(std**2 + self.usual_noise * self.outputscale)

    def surprise(self, weights: Array, values: Array) -> float:
        """Squared leave-one-out errors over their predicted variances, at an outputscale of 1.

        Each is counted by its effect on `weights @ values`.
        """
        precision = np.einsum("ij,ij->j", self._whitener, self._whitener)
        influence = weights**2 / precision + np.finfo(float).tiny
        return float(np.average(self.solve(values) ** 2 / precision, weights=influence))

    def subset(self, which: np.ndarray) -> "Process":
        return Process(Data(self.t[which], self.y[which], self.data.noise[which], self.mean), self.hyperparameters)

    def given_mean(self, t: Array) -> "Process":
        """As if these points had been evaluated, and had given the predicted values."""
        if not len(t):
            return self
        noise = np.r_[self.data.noise, np.full(len(t), np.median(self.data.noise))]
        data = Data(np.vstack([self.t, t]), np.r_[self.y, self.predict(t)[0]], noise, self.mean)
        return Process(data, self.hyperparameters)


def most_likely(data: Data, last: Hyperparameters | None, *, afresh: bool) -> Hyperparameters:
    """The MAP hyperparameters, climbing from the last ones and, if `afresh`, from the defaults too."""
    starts = [(last, WARM_STEPS, 0.2)] if last else []
    if afresh or not last:
        lengthscales = [LENGTHSCALE.median] * data.t.shape[1]
        starts += [(Hyperparameters(lengthscales, _size(data), each), COLD_STEPS, 1.0) for each in COLD_NUGGETS]
    best, found = -math.inf, starts[0][0]
    for start, steps, stride in starts:
        model = _gp(data, start)
        vector = fitting.Hyperparameters(ClosedFormMarginalLogLikelihood(model))
        peak, value = vector.climbed([vector.initial], [stride], steps)
        if value > best:
            vector.assign(peak)
            kernel, nugget = model.covar_module, model.noise.raw_nugget.exp().item()
            lengthscales = kernel.base_kernel.base_kernel.lengthscale[0].tolist()
            best, found = value, Hyperparameters(lengthscales, kernel.outputscale.item(), nugget)
    # Rounding can outweigh the last nugget once more points lie close together.
    return most_likely(data, None, afresh=True) if last and not afresh and best == -math.inf else found
