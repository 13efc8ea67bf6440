"""Probability measures that are products in their own frame, and the prior as one of them."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special

from nextpoint.space.axes import Array

# A uniform variable on ±this has variance 1.
HALF_WIDTH = math.sqrt(3)
# A standard normal has 1e-15 of its mass beyond this.
NORMAL_REACH = 8.0
# Gauss-Legendre nodes for each standard deviation of the narrowest bump; fewer than 2 loses digits.
NODES_PER_WIDTH = 2.1


@dataclass(frozen=True)
class Line:
    """The density proportional to exp(-curvature * t^2 / 2) from `low` to `high`."""

    low: float
    high: float
    curvature: float

    @cached_property
    def log_normaliser(self) -> float:
        if not self.curvature:
            return math.log(self.high - self.low)
        rate = math.sqrt(self.curvature / 2)
        return math.log(math.sqrt(math.pi) / (2 * rate) * (math.erf(rate * self.high) - math.erf(rate * self.low)))

    def rule(self, lengthscale: float) -> tuple[Array, Array]:
        """Nodes and weights that integrate a product of two kernels of this lengthscale to rounding error."""
        width = (2 / lengthscale**2 + self.curvature) ** -0.5
        unit, weights = _gauss_legendre(8 * math.ceil(NODES_PER_WIDTH * (self.high - self.low) / width / 8 + 1))
        nodes = self.low + (self.high - self.low) * (unit + 1) / 2
        weights = weights * np.exp(-self.curvature * nodes**2 / 2)
        return nodes, weights / weights.sum()

    def quantiles(self, levels: Array) -> Array:
        if not self.curvature:
            return self.low + levels * (self.high - self.low)
        rate = math.sqrt(self.curvature / 2)
        first, last = math.erf(rate * self.low), math.erf(rate * self.high)
        return np.clip(special.erfinv(first + levels * (last - first)) / rate, self.low, self.high)


NORMAL = Line(-NORMAL_REACH, NORMAL_REACH, 1.0)
UNIFORM = Line(-HALF_WIDTH, HALF_WIDTH, 0.0)


@dataclass(frozen=True)
class Measure:
    """The coordinates t = (x - centre) @ whitening are independent, each following its line."""

    lines: list[Line]
    centre: Array
    whitening: Array

    @classmethod
    def standard(cls, lines: list[Line]) -> "Measure":
        return cls(lines, np.zeros(len(lines)), np.eye(len(lines)))

    @cached_property
    def curvatures(self) -> Array:
        return np.array([line.curvature for line in self.lines])

    @cached_property
    def log_peak(self) -> float:
        """The log density at the centre."""
        return np.linalg.slogdet(self.whitening)[1] - sum(line.log_normaliser for line in self.lines)

    @cached_property
    def colouring(self) -> Array:
        return np.linalg.inv(self.whitening).astype(float)

    def whitened(self, x: Array) -> Array:
        return (x - self.centre) @ self.whitening

    def log_density(self, x: Array) -> Array:
        """Continued smoothly past the ends, so that a result outside a narrowed range can still inform the model."""
        return self.log_peak - np.square(self.whitened(x)) @ self.curvatures / 2

    def from_unit(self, levels: Array) -> Array:
        """Points of the unit cube, carried to this measure."""
        columns = [line.quantiles(column) for line, column in zip(self.lines, levels.T, strict=True)]
        return self.centre + np.column_stack(columns) @ self.colouring


@cache
def _gauss_legendre(count: int) -> tuple[Array, Array]:
    return special.roots_legendre(count)
