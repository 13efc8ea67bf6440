"""An exact GP that is a BoTorch model, and answers arrays from a cached factor."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from botorch.models import SingleTaskGP
from botorch.models.model import Model
from scipy.linalg import blas, lapack

from nextpoint.engine.kernels import Kernel, correlation_and_slope, squared_distances
from nextpoint.engine.likelihood import cholesky
from nextpoint.engine.stock import stock_model
from nextpoint.engine.trend import Features, Trend
from nextpoint.space.axes import Array

# BoTorch's analytic acquisitions clamp at the same value.
LEAST_VARIANCE = 1e-12
# As a share of the prior variance: the noise of a value that is taken as known.
JITTER = 1e-10


class _Rows(NamedTuple):
    """Rows as the kernel sees them."""

    scaled: Array
    features: Features | None = None
    mean: Array | float = 0.0
    """The prior mean, less the constant."""
    variance: Array | float = 1.0
    """The prior variance, divided by the outputscale."""


class GP(Model):
    """A constant mean, a scaled kernel with a lengthscale for each column, and a noise variance for each row.

    Tensors go to `stock`, the same model in GPyTorch, so any BoTorch acquisition can use it. Arrays go to `moments`,
    which skips GPyTorch's per-call overhead and gives the same numbers.
    """

    def __init__(
        self,
        x: Array,
        y: Array,
        *,
        kernel: Kernel,
        lengthscales: Array,
        outputscale: float,
        noise: Array,
        mean: float | None,
        tilt: Array | None = None,
        trend: Trend | None = None,
        whitener: Array | None = None,
    ) -> None:
        """A `mean` of None takes the most likely constant. With a `tilt`, the lengthscales are those of `x @ tilt`.

        Raises LinAlgError when the covariance is singular.
        """
        super().__init__()
        self.x, self.y, self.noise = x, y, noise
        self.kernel, self.lengthscales, self.outputscale = kernel, lengthscales, outputscale
        self.tilt, self.trend = tilt, trend
        self._observed = self._rows(x)
        if whitener is None:
            covariance = self._prior(self._observed, self._observed)[0]
            covariance.flat[:: len(x) + 1] = self._observed.variance + noise / outputscale
            whitener = lapack.dtrtri(cholesky(covariance), lower=True, overwrite_c=True)[0]
        self.whitener: Array = whitener
        """The inverse of the Cholesky factor of the observations' covariance divided by the outputscale."""
        residuals = y - self._observed.mean
        if mean is None:
            ones = whitener.sum(axis=1)
            mean = float(ones @ (whitener @ residuals) / (ones @ ones))
        self.mean = mean
        self._weights = whitener.T @ (whitener @ (residuals - mean))

    def _rows(self, x: Array) -> _Rows:
        offsets = x - self.x[0]
        scaled = (offsets if self.tilt is None else offsets @ self.tilt) / self.lengthscales
        if not self.trend:
            return _Rows(scaled)
        features = self.trend.basis(x)
        return _Rows(scaled, features, features.mean, 1 + self.trend.variance(features))

    def _prior(self, left: _Rows, right: _Rows) -> tuple[Array, Array]:
        """The covariance divided by the outputscale, and its stationary part's derivative by the squared distance."""
        covariance, slope = correlation_and_slope(self.kernel, squared_distances(left.scaled, right.scaled))
        if self.trend and left.features and right.features:
            covariance += self.trend.covariance(left.features, right.features)
        return covariance, slope

    def _whitened(self, covariance: Array) -> Array:
        """`observations x rows`. Overwrites its argument."""
        return blas.dtrmm(1.0, self.whitener, covariance.T, lower=True, overwrite_b=True)

    def _posterior(self, rows: _Rows) -> tuple[Array, Array, Array, Array]:
        """The mean and the variance, then the whitened covariance and the slope that they came from."""
        covariance, slope = self._prior(rows, self._observed)
        mean = self.mean + rows.mean + covariance @ self._weights
        whitened = self._whitened(covariance)
        variance = self.outputscale * (rows.variance - np.einsum("ij,ij->j", whitened, whitened))
        return mean, np.maximum(variance, LEAST_VARIANCE), whitened, slope

    def moments(self, x: Array) -> tuple[Array, Array]:
        """The noise-free function's posterior mean and variance at each row."""
        return self._posterior(self._rows(x))[:2]

    def moments_and_gradients(self, x: Array) -> tuple[Array, Array, Array, Array]:
        """The mean, the variance, and their gradients (`rows x columns`)."""
        rows, observed = self._rows(x), self._observed
        mean, variance, whitened, slope = self._posterior(rows)
        weights = np.empty((2, *slope.shape))
        weights[0] = self._weights
        weights[1] = blas.dtrmm(-2 * self.outputscale, self.whitener, whitened, lower=True, trans_a=True).T
        pulls = weights * slope
        gradients = (pulls.sum(axis=2)[..., None] * rows.scaled - pulls @ observed.scaled) * (2 / self.lengthscales)
        if self.tilt is not None:
            gradients = gradients @ self.tilt.T
        if self.trend and rows.features and observed.features:
            gradients += self.trend.gradients(rows.features, observed.features, weights, self.outputscale)
        return mean, variance, gradients[0], gradients[1] * (variance > LEAST_VARIANCE)[:, None]

    def covariance(self, left: Array, right: Array) -> Array:
        """The noise-free function's posterior covariance, `len(left) x len(right)`."""
        sides = self._rows(left), self._rows(right)
        whitened = [self._whitened(self._prior(rows, self._observed)[0]) for rows in sides]
        return self.outputscale * (self._prior(*sides)[0] - whitened[0].T @ whitened[1])

    def fitted(self) -> Array:
        """The posterior mean at the observations."""
        return self.y - self.noise / self.outputscale * self._weights

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each observation's mean and variance, noise included, given all the others."""
        precision = np.einsum("ij,ij->j", self.whitener, self.whitener)
        return self.y - self._weights / precision, self.outputscale / precision

    def given(self, x: Array, y: Array, noise: Array | float = 0.0) -> "GP":
        """This model after more observations. It grows the factor, so a row costs O(n^2)."""
        known, added, rows = len(self.x), len(x), self._rows(x)
        noise = np.maximum(np.broadcast_to(noise, added), JITTER * self.outputscale * rows.variance)
        whitened = self._whitened(self._prior(rows, self._observed)[0])
        remainder = self._prior(rows, rows)[0] - whitened.T @ whitened
        remainder.flat[:: added + 1] += noise / self.outputscale
        corner = lapack.dtrtri(cholesky(remainder), lower=True)[0]
        whitener = np.zeros((known + added, known + added), order="F")
        whitener[:known, :known], whitener[known:, known:] = self.whitener, corner
        whitener[known:, :known] = -corner @ (whitened.T @ self.whitener)
        return GP(
            np.vstack([self.x, x]),
            np.concatenate([self.y, y]),
            kernel=self.kernel,
            lengthscales=self.lengthscales,
            outputscale=self.outputscale,
            noise=np.concatenate([self.noise, noise]),
            mean=self.mean,
            tilt=self.tilt,
            trend=self.trend,
            whitener=whitener,
        )

    @cached_property
    def stock(self) -> SingleTaskGP:
        """The GPyTorch model with these data and hyperparameters, for whatever needs a kernel or fantasies."""
        return stock_model(self)

    @property
    def num_outputs(self) -> int:
        return 1

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def posterior(self, X: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        return self.stock.posterior(X, *args, **kwargs)
