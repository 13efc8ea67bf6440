"""Models of the integrand f: vanilla Bayesian quadrature, and WSABI (Gunter et al. 2014).

With p the prior, q the focus and a the offset, both describe u = (f - a) p / q / exp(log_scale), whose integral
against q is the wanted one, less a and scaled. Vanilla puts a GP on u, with a = 0. WSABI puts a GP (m, C) on g, with
u = g^2 / 2.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextpoint.engine.quadrature.focus import NEGLIGIBLE
from nextpoint.engine.quadrature.kernel_integrals import ROUNDING, KernelIntegrals
from nextpoint.engine.quadrature.measure import NORMAL_REACH, Measure
from nextpoint.engine.quadrature.process import Data, Process
from nextpoint.engine.quadrature.results import Results
from nextpoint.space.axes import Array

Fit = Callable[[Data], Process]
Ranges = tuple[Array, Array, Array, Array]
"""At each point: a mean, the noise-free standard deviation, and the ends of an interval for a new result."""


class Moments(NamedTuple):
    """Of the integral of f p, over exp(log_scale)."""

    mean: float
    variance: float
    least: float
    """The mean, without what WSABI-M adds to it."""
    gap: float = 0.0
    """By how much WSABI-M's mean exceeds WSABI-L's. Neither variance accounts for that."""


class Model(ABC):
    """The integral's uncertainty is that of a linear functional of the GP: its integral against w q, for some w."""

    def __init__(self, prior: Measure, focus: Measure, results: Results, fit: Fit) -> None:
        self.prior, self.focus = prior, focus
        self.log_offset = self._log_offset(results)
        kept = self._in_focus(results)
        self.results, self.ignored = results[kept], results.x[~kept]
        log_ratio = self._log_ratio(self.results.x)
        # Vanilla's values may all be zero.
        self.log_scale = float(np.nan_to_num((self.results.log_size + log_ratio).max(), neginf=0.0))
        self.log_factors = log_ratio - self.log_scale
        self.scaled = self.results.sign * np.exp(self.results.log_size + self.log_factors)
        u = self.scaled - np.exp(self.log_offset + self.log_factors)
        sem = np.exp(np.minimum(self.results.log_sem + self.log_factors, 100))
        self.process = fit(self._data(focus.whitened(self.results.x), u, sem))
        self.integrals = KernelIntegrals(focus.lines, self.process.lengthscales, self.process.t)

    def _log_ratio(self, x: Array) -> Array:
        return self.prior.log_density(x) - self.focus.log_density(x)

    def _in_focus(self, results: Results) -> np.ndarray:
        """Leaves out results of no weight where q is so small that f p / q would be extreme or would say nothing."""
        if self.focus is self.prior:
            return np.ones(len(results), dtype=bool)
        depths = self.focus.log_peak - self.focus.log_density(results.x)
        drops = results.log_mass.max() - results.log_size - self.prior.log_density(results.x)
        return (results.drops < NEGLIGIBLE) | (depths < np.minimum(drops, NORMAL_REACH**2 / 2))

    def _log_offset(self, results: Results) -> float:
        return -math.inf

    def log_values(self, x: Array) -> Array:
        """log |f| at the GP's mean."""
        with np.errstate(divide="ignore"):
            log_u = np.log(np.abs(self.unwarped(self.process.predict(self.focus.whitened(x))[0])))
        return np.logaddexp(self.log_offset, log_u + self.log_scale - self._log_ratio(x))

    def predict(self, x: Array, deviations: float) -> Ranges:
        """Of f. The interval reaches this many of the GP's standard deviations to each side."""
        mean, std, lower, upper = self._ranges(*self.process.interval(self.focus.whitened(x), deviations))
        unit, offset = np.exp(self.log_scale - self._log_ratio(x)), np.exp(self.log_offset)
        return offset + unit * mean, unit * std, offset + unit * lower, offset + unit * upper

    def remaining(self, process: Process, embedding: Array) -> float:
        """The functional's variance given the process's results, in units of the outputscale."""
        explained = float((process.whiten(embedding) ** 2).sum())
        return max(self.prior_variance - explained, 0) + np.finfo(float).eps * self.prior_variance

    @abstractmethod
    def _data(self, t: Array, u: Array, sem: Array) -> Data:
        """What the GP is fitted to."""

    @abstractmethod
    def unwarped(self, latent: Array) -> Array:
        """u, from the GP's value."""

    @abstractmethod
    def _ranges(self, mean: Array, std: Array, reach: Array) -> Ranges:
        """Of u, from the GP's."""

    @abstractmethod
    def embed(self, t: Array) -> Array:
        """For each row, the integral of k(t, s) w(s) q(s)."""

    @cached_property
    def embedding(self) -> Array:
        return self.embed(self.process.t)

    @property
    @abstractmethod
    def prior_variance(self) -> float:
        """The integral of w(s) k(s, s') w(s') q(s) q(s')."""

    @property
    @abstractmethod
    def shares(self) -> Array:
        """At each result, the function whose integral against w q is that of f p, scaled."""

    @abstractmethod
    def moments(self) -> Moments: ...


class Vanilla(Model):
    """w = 1."""

    def _data(self, t: Array, u: Array, sem: Array) -> Data:
        return Data(t, u, sem**2, mean=None)

    def unwarped(self, latent: Array) -> Array:
        return latent

    def _ranges(self, mean: Array, std: Array, reach: Array) -> Ranges:
        return mean, std, mean - reach, mean + reach

    def embed(self, t: Array) -> Array:
        return self.integrals.means(t)

    @cached_property
    def prior_variance(self) -> float:
        return self.integrals.double()

    @property
    def shares(self) -> Array:
        return self.scaled

    def moments(self) -> Moments:
        process, ones = self.process, np.ones(len(self.results))
        weights = process.solve(self.embedding)
        mean = process.mean + float(weights @ (process.y - process.mean))
        # The constant mean is estimated too, and stands in for whatever weight the results do not carry.
        variance = self.remaining(process, self.embedding) + (1 - weights.sum()) ** 2 / process.solve(ones).sum()
        return Moments(mean, process.outputscale * variance, mean)


class WsabiL(Model):
    """Linearised: mean a + m^2 / 2 and covariance m C m, so w = m."""

    def _log_offset(self, results: Results) -> float:
        return math.log(0.8) + float(results.log_size.min())

    def _data(self, t: Array, u: Array, sem: Array) -> Data:
        # The delta method's sem^2 / 2u, kept finite at zero.
        return Data(t, np.sqrt(2 * u), sem**2 / np.maximum(2 * u + sem, np.finfo(float).tiny), mean=0.0)

    def unwarped(self, latent: Array) -> Array:
        return latent**2 / 2

    def _ranges(self, mean: Array, std: Array, reach: Array) -> Ranges:
        size = np.abs(mean)
        return size**2 / 2, size * std, np.maximum(size - reach, 0) ** 2 / 2, (size + reach) ** 2 / 2

    def embed(self, t: Array) -> Array:
        return self.integrals.products(t) @ self.process.alpha

    @cached_property
    def prior_variance(self) -> float:
        return float(((self.process.alpha @ self.integrals.chain_root) ** 2).sum())

    @property
    def shares(self) -> Array:
        return np.divide(self.scaled, self.process.y, out=np.zeros(len(self.scaled)), where=self.process.y > 0)

    @cached_property
    def _whitened_pairs(self) -> Array:
        return self.process.whiten(self.integrals.pair_root)

    def moments(self) -> Moments:
        process, scale = self.process, self.process.outputscale
        mean = math.exp(self.log_offset - self.log_scale) + ((process.alpha @ self.integrals.pair_root) ** 2).sum() / 2
        rounding = ROUNDING * self.integrals.double() * float(process.alpha @ process.alpha)
        variance = scale * (self.remaining(process, self.embedding) + rounding)
        return Moments(mean, variance, mean, gap=scale * max(1 - (self._whitened_pairs**2).sum(), 0) / 2)


class WsabiM(WsabiL):
    """Moment-matched: adds C(x, x) / 2 to the linearised mean, and C(x, x')^2 / 2 to its covariance."""

    def _ranges(self, mean: Array, std: Array, reach: Array) -> Ranges:
        middle, spread, lower, upper = super()._ranges(mean, std, reach)
        return middle + std**2 / 2, np.sqrt(spread**2 + std**4 / 2), lower, upper

    def moments(self) -> Moments:
        mean, variance, _, gap = super().moments()
        chains, pairs = self.process.whiten(self.integrals.chain_root), self._whitened_pairs
        squared = self.integrals.double(power=2) - 2 * (chains**2).sum() + ((pairs.T @ pairs) ** 2).sum()
        # Cauchy-Schwarz bounds the double integral of C^2, which is all rounding error once C is tiny.
        extra = np.clip(self.process.outputscale**2 * squared, 0, (2 * gap) ** 2) / 2
        return Moments(mean + gap, variance + extra, mean, gap)


MODELS: dict[str, type[Model]] = {"vanilla": Vanilla, "wsabi_l": WsabiL, "wsabi_m": WsabiM}
