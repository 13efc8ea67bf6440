"""A stationary kernel, plus components with an amplitude each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nextpoint.engine.kernels import Kernel, correlation, correlation_and_slope
from nextpoint.space.axes import Array, Mask

# The prior variance of the constant mean, on a standardised scale.
LEVEL_VARIANCE = 4.0


class Component(Protocol):
    """A covariance function, in two steps so that the work on each row is done once."""

    def features(self, x: Array) -> Array: ...

    def between(self, left: Array, right: Array) -> Array:
        """`len(left) x len(right)`, from features."""

    def paired(self, left: Array, right: Array) -> Array:
        """The diagonal of `between`."""


@dataclass(frozen=True)
class Trend:
    """A sum of basis functions with standard normal weights."""

    basis: Callable[[Array], Array]

    def features(self, x: Array) -> Array:
        return self.basis(x)

    def between(self, left: Array, right: Array) -> Array:
        return left @ right.T

    def paired(self, left: Array, right: Array) -> Array:
        return np.einsum("ij,ij->i", left, right)


@dataclass(frozen=True)
class Stationary:
    kernel: Kernel
    lengthscales: Array
    inputs: Callable[[Array], Array] = np.asarray

    def features(self, x: Array) -> Array:
        return self.inputs(x)

    def between(self, left: Array, right: Array) -> Array:
        return correlation(self.kernel, left, right, self.lengthscales)

    def paired(self, left: Array, right: Array) -> Array:
        return correlation_and_slope(self.kernel, (((left - right) / self.lengthscales) ** 2).sum(axis=1))[0]


@dataclass(frozen=True)
class Covariance:
    """The weighted sum of the stationary kernel and the others, in that order, and a constant."""

    stationary: Stationary
    others: Sequence[Component]
    amplitudes: Array
    """Variances."""
    smooth: Mask
    """The columns by which gradients are wanted."""

    @property
    def components(self) -> list[Component]:
        return [self.stationary, *self.others]

    def features(self, x: Array) -> list[Array]:
        return [component.features(x) for component in self.components]

    def between(self, left: list[Array], right: list[Array]) -> Array:
        terms = zip(self.amplitudes, self.components, left, right, strict=True)
        return sum((amplitude * each.between(a, b) for amplitude, each, a, b in terms), np.array(LEVEL_VARIANCE))

    def paired(self, left: list[Array], right: list[Array]) -> Array:
        terms = zip(self.amplitudes, self.components, left, right, strict=True)
        return sum((amplitude * each.paired(a, b) for amplitude, each, a, b in terms), np.array(LEVEL_VARIANCE))
