"""The kernels and means of `kernels`, at fixed hyperparameters, on arrays and with their gradients by the inputs."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import torch
from gpytorch.kernels import Kernel, ScaleKernel
from gpytorch.means import Mean, ZeroMean
from scipy.linalg import lapack

from nextpoint.engine.models import kernels
from nextpoint.engine.models.basis import BasisKernel, BasisMean, BasisTerm
from nextpoint.engine.models.kernels import KernelName, MixedKernel, QuadraticBasis, QuadraticKernel
from nextpoint.space.axes import Array

RowGradient = Callable[[Array, Array], Array]
"""From the gradients by a covariance, and by its left rows' own variances, to the gradient by those rows."""


def cholesky(covariance: Array) -> Array:
    """The lower factor, in Fortran order, in the symmetric matrix's own memory."""
    factor, failed_at = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed_at or not np.isfinite(factor[-1, -1]):
        raise np.linalg.LinAlgError("the covariance matrix is not positive definite")
    return factor


def squared_distances(left: Array, right: Array) -> Array:
    """`len(left) x len(right)`, in one matrix product. Centre the rows first, or near neighbours lose precision."""
    width = left.shape[1]
    first, second = np.ones((len(left), width + 2)), np.ones((len(right), width + 2))
    first[:, :width], first[:, width] = -2 * left, np.einsum("ij,ij->i", left, left)
    second[:, :width], second[:, width + 1] = right, np.einsum("ij,ij->i", right, right)
    squares = first @ second.T
    return np.abs(squares, out=squares)


def correlation_and_slope(kernel: KernelName, squares: Array) -> tuple[Array, Array]:
    """The correlation, and its derivative by the squared distance. Overwrites `squares`, to touch little memory."""
    if kernel == "se":
        # Beyond the cap the factorisation would crawl through denormal numbers.
        squares *= -0.5
        correlation = np.exp(np.maximum(squares, -100, out=squares), out=squares)
        return correlation, -0.5 * correlation
    squares *= 3 if kernel == "matern32" else 5
    distance = np.sqrt(squares)
    decay = np.maximum(-distance, -100)
    np.exp(decay, out=decay)
    distance += 1
    distance *= decay
    if kernel == "matern32":
        decay *= -1.5
        return distance, decay
    squares *= decay
    squares *= 1 / 3
    squares += distance
    distance *= -5 / 6
    return squares, distance


def correlation(kernel: KernelName, left: Array, right: Array, lengthscales: Array) -> Array:
    """The kernel matrix at an outputscale of 1."""
    centre = right.mean(axis=0)
    squares = squared_distances((left - centre) / lengthscales, (right - centre) / lengthscales)
    return correlation_and_slope(kernel, squares)[0]


def mixing_matrix(kernel: MixedKernel, raw_mixing: Array) -> Array:
    assert kernel.pairs is not None
    mixing = np.eye(len(kernel.pairs))
    mixing[kernel.pairs] = kernel.unit * raw_mixing
    return mixing


def quadratic_features(basis: QuadraticBasis, x: Array) -> tuple[Array, Array]:
    offsets = np.minimum(np.maximum(x, kernels.TREND_REACH[0]), kernels.TREND_REACH[1]) - basis.centre
    return offsets * basis.linear_scale, (offsets * offsets - 1 / 12) * basis.square_scale


class Term(Protocol):
    """One summand of a covariance, in two steps so that the work on each row is done once."""

    def features(self, x: Array) -> Any: ...

    def covariance(self, left: Any, right: Any) -> tuple[Array, RowGradient]: ...

    def variance(self, features: Any) -> Array | float: ...


class Stationary:
    def __init__(self, kernel: ScaleKernel, centre: Array) -> None:
        mixed: MixedKernel = kernel.base_kernel
        self.name, self.centre, self.outputscale = mixed.name, centre, kernel.outputscale.item()
        self.lengthscales: Array = mixed.base_kernel.lengthscale.numpy(force=True)[0]
        self.mixing = None if mixed.pairs is None else mixing_matrix(mixed, mixed.raw_mixing.numpy(force=True))

    def features(self, x: Array) -> Array:
        return (x - self.centre if self.mixing is None else (x - self.centre) @ self.mixing) / self.lengthscales

    def covariance(self, left: Array, right: Array) -> tuple[Array, RowGradient]:
        covariance, slope = correlation_and_slope(self.name, squared_distances(left, right))
        covariance *= self.outputscale

        def gradient(by_covariance: Array, _: Array) -> Array:
            pulls = by_covariance * slope
            by_rows = (pulls.sum(axis=1)[:, None] * left - pulls @ right) * (2 * self.outputscale / self.lengthscales)
            return by_rows if self.mixing is None else by_rows @ self.mixing.T

        return covariance, gradient

    def variance(self, features: Array) -> float:
        return self.outputscale


class Quadratic:
    def __init__(self, kernel: QuadraticKernel) -> None:
        self.basis = kernel.basis
        self.slopes, self.bowl, self.squares, self.products = np.exp(kernel.raw_variances.numpy(force=True)).tolist()

    def features(self, x: Array) -> tuple[Array, Array, Array]:
        linear, squares = quadratic_features(self.basis, x)
        return linear, squares, self.squares * squares + self.bowl * squares.sum(axis=1, keepdims=True)

    def covariance(self, left: tuple[Array, ...], right: tuple[Array, ...]) -> tuple[Array, RowGradient]:
        (linear, _, weighted), (others, other_squares, other_weighted) = left, right
        dots = linear @ others.T
        covariance = self.products * dots
        covariance += self.slopes
        covariance *= dots
        covariance += weighted @ other_squares.T

        def gradient(by_covariance: Array, by_variance: Array) -> Array:
            own = np.einsum("ij,ij->i", linear, linear)
            by_linear = (by_covariance * (self.slopes + 2 * self.products * dots)) @ others
            by_linear += (by_variance * (2 * self.slopes + 4 * self.products * own))[:, None] * linear
            by_squares = by_covariance @ other_weighted + 2 * by_variance[:, None] * weighted
            scale = self.basis.linear_scale
            return by_linear * scale + by_squares * linear * (2 * self.basis.square_scale / scale)

        return covariance, gradient

    def variance(self, features: tuple[Array, ...]) -> Array:
        linear, squares, weighted = features
        own = np.einsum("ij,ij->i", linear, linear)
        return own * (self.products * own + self.slopes) + np.einsum("ij,ij->i", weighted, squares)


def is_stationary(kernel: Kernel) -> bool:
    return isinstance(kernel, ScaleKernel) and isinstance(kernel.base_kernel, MixedKernel)


def term_for(kernel: Kernel, centre: Array) -> Term | None:
    """None for a kernel that has no closed form here."""
    if isinstance(kernel, QuadraticKernel):
        return Quadratic(kernel)
    if isinstance(kernel, ScaleKernel) and isinstance(kernel.base_kernel, BasisKernel):
        return BasisTerm(kernel.base_kernel.basis, kernel.outputscale.item())
    return Stationary(kernel, centre) if is_stationary(kernel) else None


def unit_covariances(kernel: Kernel, x: Array) -> Array:
    """`variances x rows x rows`, for a kernel that learns only variances: each term at a variance of 1."""
    if not isinstance(kernel, QuadraticKernel):
        with torch.no_grad():
            return kernel.base_kernel.forward(*[torch.from_numpy(x)] * 2).numpy()[None]
    linear, squares = quadratic_features(kernel.basis, x)
    slopes, bowl = linear @ linear.T, squares.sum(axis=1)
    return np.array([slopes, np.outer(bowl, bowl), squares @ squares.T, slopes * slopes])


class PriorMean:
    def __init__(self, module: Mean) -> None:
        self.constant = 0.0 if isinstance(module, ZeroMean) else module.constant.item()
        self._added = module.added if isinstance(module, BasisMean) else None

    def varying(self, x: Array) -> tuple[Array | float, Array | float]:
        """The part that is not the constant, and its gradient."""
        return self._added(x) if self._added else (0.0, 0.0)
