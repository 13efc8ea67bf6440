"""The engine's GP with the squared-exponential kernel, fitted so that it may interpolate almost exactly."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextpoint.engine.ascent import ascend
from nextpoint.engine.gp import GP
from nextpoint.engine.kernels import correlation
from nextpoint.engine.likelihood import log_likelihood
from nextpoint.space.axes import Array

# In standard deviations of the measure. The least sets how many nodes the kernel integrals may need.
LENGTHSCALES = (0.03, 100.0)
USUAL_LENGTHSCALE = 1.5
# The outputscale, as a multiple of the values' mean square.
OUTPUTSCALES = (1e-3, 1e6)
# The least nugget sets the best accuracy that can be reached: about its square root at any one point.
NUGGETS = (1e-11, 10.0)
# Noise and fine detail are rival explanations, and a climb seldom crosses from one to the other.
COLD_NUGGETS = (1e-5, 0.1)
# The prior's pull towards a small nugget, where the likelihood is flat.
NUGGET_PULL = 0.05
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


class Process:
    """What quadrature needs of a GP's inside. Matrices here are in units of the outputscale."""

    def __init__(self, data: Data, hyperparameters: Hyperparameters) -> None:
        self.data, self.t, self.y = data, data.t, data.y
        self.lengthscales, self.outputscale = np.array(hyperparameters.lengthscales), hyperparameters.outputscale
        try:
            self._gp = self._with(hyperparameters.nugget)
        except np.linalg.LinAlgError:
            # Rounding can outweigh the least nugget when many points lie close together.
            hyperparameters = hyperparameters._replace(nugget=hyperparameters.nugget + 1e-7)
            self._gp = self._with(hyperparameters.nugget)
        self.hyperparameters, self.mean = hyperparameters, self._gp.mean
        self.usual_noise = hyperparameters.nugget + float(np.median(data.noise)) / self.outputscale

    def _with(self, nugget: float) -> GP:
        noise = self.data.noise + nugget * self.outputscale
        return GP(
            self.t,
            self.y,
            kernel="se",
            lengthscales=self.lengthscales,
            outputscale=self.outputscale,
            noise=noise,
            mean=self.data.mean,
        )

    def correlation(self, left: Array, right: Array) -> Array:
        return correlation("se", left, right, self.lengthscales)

    def whiten(self, values: Array) -> Array:
        """L^-1 values, where L L' = K."""
        return self._gp.whitener @ values

    def solve(self, values: Array) -> Array:
        """K^-1 values."""
        return self._gp.whitener.T @ self.whiten(values)

    @cached_property
    def alpha(self) -> Array:
        return self.solve(self.y - self.mean)

    def predict(self, t: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation, in the units of y."""
        mean, variance = self._gp.moments(t)
        return mean, np.sqrt(variance)

    def interval(self, t: Array, deviations: float) -> tuple[Array, Array, Array]:
        """As `predict`, with the half-width of an interval for a new observation."""
        mean, std = self.predict(t)
        return mean, std, deviations * np.sqrt(std**2 + self.usual_noise * self.outputscale)

    def surprise(self, weights: Array) -> float:
        """Squared leave-one-out errors over their predicted variances, each counted by its effect on `weights @ y`."""
        mean, variance = self._gp.leave_one_out()
        influence = weights**2 * variance + np.finfo(float).tiny
        return float(np.average((self.y - mean) ** 2 / variance, weights=influence))

    def subset(self, which: np.ndarray) -> "Process":
        return Process(Data(self.t[which], self.y[which], self.data.noise[which], self.mean), self.hyperparameters)

    def believing(self, t: Array) -> "Process":
        """As if these points had been evaluated, and had given the predicted values."""
        if not len(t):
            return self
        noise = np.r_[self.data.noise, np.full(len(t), np.median(self.data.noise))]
        data = Data(np.vstack([self.t, t]), np.r_[self.y, self.predict(t)[0]], noise, self.mean)
        return Process(data, self.hyperparameters)


def most_likely(data: Data, last: Hyperparameters | None, *, afresh: bool) -> Hyperparameters:
    """The MAP hyperparameters, climbing from the last ones and, if `afresh`, from the defaults too."""
    dimensions = data.t.shape[1]
    size = max(float(np.var(data.y) if data.mean is None else np.mean(data.y**2)), 1e-24) + float(np.median(data.noise))
    low, high = np.log([*[LENGTHSCALES] * dimensions, (OUTPUTSCALES[0] * size, OUTPUTSCALES[1] * size), NUGGETS]).T
    starts = [([*last.lengthscales, last.outputscale, last.nugget], WARM_STEPS, 0.2)] if last else []
    if afresh or not last:
        starts += [([*[USUAL_LENGTHSCALE] * dimensions, size, nugget], COLD_STEPS, 1.0) for nugget in COLD_NUGGETS]
    peaks = [
        ascend(
            lambda batch: _log_posterior(data, batch[0]),
            np.clip(np.log([start]), low, high),
            low,
            high,
            steps=steps,
            stride=stride,
            tolerance=0.01,
        )
        for start, steps, stride in starts
    ]
    *lengthscales, outputscale, nugget = np.exp(max(peaks, key=lambda peak: peak[1][0])[0][0]).tolist()
    return Hyperparameters(lengthscales, outputscale, nugget)


def _log_posterior(data: Data, logs: Array) -> tuple[Array, Array]:
    """With its gradient, as a batch of one."""
    outputscale, nugget = np.exp(logs[-2:])
    try:
        evidence = log_likelihood(
            data.t,
            data.y,
            kernel="se",
            lengthscales=np.exp(logs[:-2]),
            outputscale=outputscale,
            noise=data.noise + nugget * outputscale,
            mean=data.mean,
        )
    except np.linalg.LinAlgError:
        # A slope towards more noise lets a warm start that has become singular recover.
        return np.array([-1e100]), np.eye(len(logs))[-1:]
    offsets = logs[:-2] - math.log(USUAL_LENGTHSCALE)
    by_nugget = nugget * outputscale * evidence.by_noise.sum()
    value = evidence.value - offsets @ offsets / 2 - NUGGET_PULL * logs[-1]
    gradient = [
        *evidence.by_log_lengthscales - offsets,
        evidence.by_log_outputscale + by_nugget,
        by_nugget - NUGGET_PULL,
    ]
    return np.array([value]), np.array([gradient])
