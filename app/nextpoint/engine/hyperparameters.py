"""The posterior density of a GP's hyperparameters and its warp's softness, which are learnt together."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nextpoint.engine.kernels import Kernel
from nextpoint.engine.likelihood import Evidence, log_likelihood
from nextpoint.space.axes import Array


class Prior(NamedTuple):
    """A normal density on a logarithm, with bounds on the quantity itself."""

    median: float
    spread: float
    low: float
    high: float


# The vector of logarithms is these, in this order, and then a lengthscale for each column.
SCALARS = {
    "outputscale": Prior(1.0, 1.5, 0.01, 1e3),
    # The variance of a result told without a sem.
    "noise": Prior(1e-3, 4.0, 1e-8, 2.0),
    # Added to every result's variance. It stays tiny unless results contradict their own sem.
    "slack": Prior(1e-8, 1.0, 1e-8, 2.0),
    "softness": Prior(1.0, 2.0, 0.01, 100.0),
}
OUTPUTSCALE, NOISE, SLACK, SOFTNESS = range(len(SCALARS))
LENGTHSCALES = slice(len(SCALARS), None)
# The median is multiplied by the square root of the number of parameters (Hvarfner et al. 2024).
LENGTHSCALE = Prior(0.3, 0.8, 0.005, 100.0)
# Lengthscales stray from their median together, then by parameter (the spread above), then by choice.
SHARED_SPREAD = 0.7
CHOICE_SPREAD = 0.5
CHOICE_LENGTHSCALE = 2.0


# A warp that bends within the noise would explain any reading near the best, so softness starts at this many sems.
SOFTNESS_IN_SEMS = 8.0


def least_softness(gaps: Array, sem: Array) -> float:
    better = sem[(gaps <= 1) & ~np.isnan(sem)]
    return SOFTNESS_IN_SEMS * float(np.median(better)) if len(better) else 0.0


class Priors(NamedTuple):
    centre: Array
    precision: Array
    low: Array
    high: Array


@lru_cache(maxsize=16)
def priors(widths: tuple[int, ...]) -> Priors:
    """For parameters that take these numbers of columns."""
    owner = np.repeat(np.arange(len(widths)), widths)
    is_choice = np.repeat(np.array(widths) > 1, widths)
    table = np.array([*SCALARS.values(), *[LENGTHSCALE] * len(owner)])
    table[LENGTHSCALES, 0] = np.where(is_choice, CHOICE_LENGTHSCALE, LENGTHSCALE.median * math.sqrt(len(widths)))
    covariance = np.diag(table[:, 1] ** 2)
    covariance[LENGTHSCALES, LENGTHSCALES] = (
        SHARED_SPREAD**2 + LENGTHSCALE.spread**2 * (owner[:, None] == owner) + np.diag(is_choice * CHOICE_SPREAD**2)
    )
    return Priors(np.log(table[:, 0]), np.linalg.inv(covariance), np.log(table[:, 2]), np.log(table[:, 3]))


class Density:
    """The log posterior of the vector of logarithms, up to a constant that is the same for every kernel.

    It is the density of the gaps, not of the latent values, so it includes the warp's Jacobian.
    """

    def __init__(self, x: Array, gaps: Array, sem: Array, priors: Priors, *, warped: bool) -> None:
        """`gaps` and `sem` are in units of the warp's spread. `sem` is NaN where it was not told."""
        self.x, self.gaps, self.priors, self.warped = x, gaps, priors, warped and bool(gaps.any())
        self.least_softness = least_softness(gaps, sem)
        self.sem, self.untold = sem, np.isnan(sem)
        self.told_variance = np.nan_to_num(sem) ** 2

    def __call__(self, kernel: Kernel, logs: Array) -> tuple[float, Array]:
        """The value and its gradient."""
        positive = np.exp(logs)
        softness, count = positive[SOFTNESS] + self.least_softness, len(self.gaps)
        bent = np.log1p(self.gaps / softness) if self.warped else self.gaps
        bent = bent - bent.sum() / count
        scale = math.sqrt(bent @ bent / count) or 1.0
        latent = bent / -scale
        slope = 1 / (scale * (self.gaps + softness)) if self.warped else np.full(count, 1 / scale)
        told = self.told_variance * slope**2
        offset = logs - self.priors.centre
        gradient = -self.priors.precision @ offset
        value = np.log(slope).sum() + 0.5 * offset @ gradient
        noise = told + positive[NOISE] * self.untold + positive[SLACK]
        try:
            evidence = self.evidence(kernel, logs, latent, noise, gradient)
        except np.linalg.LinAlgError:
            return -math.inf, np.zeros_like(logs)
        gradient[OUTPUTSCALE] += evidence.by_log_outputscale
        gradient[NOISE] += positive[NOISE] * (evidence.by_noise @ self.untold)
        gradient[SLACK] += positive[SLACK] * evidence.by_noise.sum()
        if self.warped:
            # Derivatives by the log softness. A shift of every latent value does not count: the mean absorbs it.
            share = self.gaps / (self.gaps + softness)
            of_log_scale = latent @ share / (count * scale)
            of_latent = share / scale - latent * of_log_scale
            of_log_slope = share - 1 - of_log_scale
            by_log_softness = evidence.by_y @ of_latent + (1 + 2 * evidence.by_noise * told) @ of_log_slope
            gradient[SOFTNESS] += by_log_softness * positive[SOFTNESS] / softness
        return value + evidence.value, gradient

    def evidence(self, kernel: Kernel, logs: Array, latent: Array, noise: Array, gradient: Array) -> Evidence:
        """The likelihood of the latent values. Adds its derivatives by all but the `SCALARS` to `gradient`."""
        lengthscales, outputscale = np.exp(logs[LENGTHSCALES]), math.exp(logs[OUTPUTSCALE])
        found = log_likelihood(
            self.x, latent, kernel=kernel, lengthscales=lengthscales, outputscale=outputscale, noise=noise, mean=None
        )
        gradient[LENGTHSCALES] += found.by_log_lengthscales
        return found
