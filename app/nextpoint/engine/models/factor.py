"""A GP's posterior from a cached Cholesky factor (Rasmussen and Williams 2006, algorithm 2.1)."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import torch
from gpytorch.kernels import Kernel
from gpytorch.means import Mean
from linear_operator import to_dense
from scipy.linalg import blas, lapack
from torch import Tensor

from nextpoint.engine.models.autograd import Pullback, closed_form
from nextpoint.engine.models.closed_forms import PriorMean, cholesky, term_for
from nextpoint.engine.models.kernels import summands
from nextpoint.space.axes import Array

# BoTorch's analytic acquisitions clamp at the same value.
LEAST_VARIANCE = 1e-12
# As shares of the prior variance: the least noise of an added row, and the ladder for a singular covariance.
LEAST_NOISE = 1e-10
JITTERS = (0.0, 1e-7, 1e-4)


def evaluate(kernels: Sequence[Kernel], x1: Tensor, x2: Tensor, *, diag: bool = False) -> Tensor:
    """The kernels' sum, without the lazy evaluation that calling them would set up."""
    first, *rest = (to_dense(kernel.forward(x1, x2, diag=diag)) for kernel in kernels)
    return sum(rest, first)


class Prior:
    """A mean and a covariance at fixed hyperparameters. Summands without a closed form go through torch."""

    def __init__(self, mean: Mean, kernel: Kernel, centre: Array) -> None:
        self.mean, self.kernels = PriorMean(mean), summands(kernel)
        forms = [term_for(each, centre) for each in self.kernels]
        self.terms = [form for form in forms if form]
        self.others = [each for each, form in zip(self.kernels, forms, strict=True) if not form]

    def covariance(self, left: Array, right: Array) -> Array:
        blocks = [term.covariance(term.features(left), term.features(right))[0] for term in self.terms]
        return _total([*blocks, *self._of_others(left, right, diag=False)])

    def variance(self, x: Array) -> Array:
        total = sum(self._of_others(x, x, diag=True), np.zeros(len(x)))
        for term in self.terms:
            total += term.variance(term.features(x))
        return total

    def _of_others(self, left: Array, right: Array, *, diag: bool) -> list[Array]:
        with torch.no_grad():
            sides = torch.from_numpy(left), torch.from_numpy(right)
            return [evaluate(self.others, *sides, diag=diag).numpy()] if self.others else []


class Factor:
    def __init__(self, prior: Prior, x: Array, y: Array, whitener: Array) -> None:
        self.prior, self.x, self.y, self.whitener = prior, x, y, whitener
        """The inverse of the Cholesky factor of the observations' covariance, noise included."""

    @classmethod
    def of(cls, prior: Prior, x: Array, y: Array, noise: Array) -> "Factor":
        """`noise` is a variance for each row, or their covariance."""
        return cls(prior, x, y, _whitener(prior.covariance(x, x), noise, float(prior.variance(x).mean())))

    def solve(self, values: Array) -> Array:
        return self.whitener.T @ (self.whitener @ values)

    @cached_property
    def weights(self) -> Array:
        return self.solve(self.y - self.prior.mean.varying(self.x)[0] - self.prior.mean.constant)

    @cached_property
    def _features(self) -> list[object]:
        return [term.features(self.x) for term in self.prior.terms]

    def most_likely_constant(self) -> float:
        ones = self.whitener.sum(axis=1)
        return float(ones @ (self.whitener @ (self.y - self.prior.mean.varying(self.x)[0])) / (ones @ ones))

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each observation's mean and variance, noise included, given all the others."""
        precision = np.einsum("ij,ij->j", self.whitener, self.whitener)
        return self.y - self.weights / precision, 1 / precision

    def marginals(self, X: Tensor) -> tuple[Tensor, ...]:
        """The mean and the variance at each of `... x columns`, as `... x 1`."""
        if not (others := self.prior.others):
            return closed_form(self._marginals, X)
        rows = X.reshape(-1, X.shape[-1])
        cross = evaluate(others, rows, torch.from_numpy(self.x))
        return closed_form(self._marginals, X, cross, evaluate(others, rows, rows, diag=True))

    def _marginals(self, X: Array, *others: Array) -> tuple[tuple[Array, Array], Pullback]:
        x, terms, shape = X.reshape(-1, X.shape[-1]), self.prior.terms, (*X.shape[:-1], 1)
        features = [term.features(x) for term in terms]
        blocks = [term.covariance(*pair) for term, *pair in zip(terms, features, self._features, strict=True)]
        cross = _total([block for block, _ in blocks] + [each.copy() for each in others[:1]])
        prior_mean, mean_gradient = self.prior.mean.varying(x)
        mean = cross @ self.weights + (prior_mean + self.prior.mean.constant)
        whitened = blas.dtrmm(1.0, self.whitener, cross.T, lower=True, overwrite_b=True)
        parts = [term.variance(each) for term, each in zip(terms, features, strict=True)]
        variance = sum([*parts, *others[1:]], -np.einsum("ij,ij->j", whitened, whitened))

        def pullback(by_mean: Array, by_variance: Array) -> list[Array]:
            by_mean, by_variance = by_mean.reshape(-1, 1), by_variance.ravel() * (variance > LEAST_VARIANCE)
            by_cross = blas.dtrmm(-2.0, self.whitener, whitened, lower=True, trans_a=True).T
            by_cross *= by_variance[:, None]
            by_cross += by_mean * self.weights
            by_x = sum((gradient(by_cross, by_variance) for _, gradient in blocks), np.zeros(x.shape))
            return [(by_x + by_mean * mean_gradient).reshape(X.shape), by_cross, by_variance][: 1 + len(others)]

        return (mean.reshape(shape), np.maximum(variance, LEAST_VARIANCE).reshape(shape)), pullback

    def joint(self, X: Tensor, mean: Mean) -> tuple[Tensor, Tensor]:
        """The mean and the covariance of each set of rows in `batch x q x columns`."""
        kernels, rows = self.prior.kernels, X.reshape(-1, X.shape[-1])
        cross = evaluate(kernels, rows, torch.from_numpy(self.x))
        whitened = (cross @ torch.from_numpy(self.whitener).T).view(*X.shape[:-1], -1)
        covariance = evaluate(kernels, X, X) - whitened @ whitened.mT + LEAST_VARIANCE * torch.eye(X.shape[-2])
        return mean(X) + (cross @ torch.from_numpy(self.weights)).view(X.shape[:-1]), covariance

    def extended(self, x: Array, y: Array, noise: Array) -> tuple["Factor", Array]:
        """After more observations, at a cost of O(n^2) each. Also their noise, which may have had to rise."""
        known, variance = len(self.x), self.prior.variance(x)
        noise = np.maximum(noise, LEAST_NOISE * variance)
        whitened = blas.dtrmm(1.0, self.whitener, self.prior.covariance(x, self.x).T, lower=True, overwrite_b=True)
        corner = _whitener(self.prior.covariance(x, x) - whitened.T @ whitened, noise, float(variance.mean()))
        whitener = np.zeros((known + len(x),) * 2, order="F")
        whitener[:known, :known], whitener[known:, known:] = self.whitener, corner
        whitener[known:, :known] = -corner @ (whitened.T @ self.whitener)
        return Factor(self.prior, np.vstack([self.x, x]), np.concatenate([self.y, y]), whitener), noise


def _total(blocks: list[Array]) -> Array:
    """Their sum, in the first one's memory."""
    for block in blocks[1:]:
        blocks[0] += block
    return blocks[0]


def _whitener(covariance: Array, noise: Array, scale: float) -> Array:
    for jitter in JITTERS:
        noisy = covariance + noise if noise.ndim == 2 else covariance.copy()
        noisy.flat[:: len(noisy) + 1] += jitter * scale + (0 if noise.ndim == 2 else noise)
        with suppress(np.linalg.LinAlgError):
            return lapack.dtrtri(cholesky(noisy), lower=True, overwrite_c=True)[0]
    raise np.linalg.LinAlgError("the results' covariance is singular even with added noise")
