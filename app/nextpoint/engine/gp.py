"""An exact GP that is a BoTorch model, and answers arrays from a cached factor."""

from functools import cached_property
from typing import Any

import gpytorch
import numpy as np
import torch
from botorch.models import SingleTaskGP
from botorch.models.model import Model
from botorch.settings import validate_input_scaling
from scipy.linalg import blas, lapack

from nextpoint.engine.kernels import Kernel, correlation, correlation_and_slope, squared_distances
from nextpoint.engine.likelihood import cholesky
from nextpoint.space.axes import Array

# BoTorch's analytic acquisitions clamp at the same value.
LEAST_VARIANCE = 1e-12
# As a share of the outputscale: the noise of a value that is taken as known.
JITTER = 1e-10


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
        whitener: Array | None = None,
    ) -> None:
        """A `mean` of None takes the most likely constant. Raises LinAlgError when the covariance is singular."""
        super().__init__()
        self.x, self.y, self.noise = x, y, noise
        self.kernel, self.lengthscales, self.outputscale = kernel, lengthscales, outputscale
        self._centre = x[0]
        self._scaled = (x - self._centre) / lengthscales
        if whitener is None:
            covariance = self._correlations(x)[0]
            covariance.flat[:: len(x) + 1] = 1 + noise / outputscale
            whitener = lapack.dtrtri(cholesky(covariance), lower=True, overwrite_c=True)[0]
        self.whitener: Array = whitener
        """The inverse of the Cholesky factor of the observations' covariance divided by the outputscale."""
        if mean is None:
            ones = whitener.sum(axis=1)
            mean = float(ones @ (whitener @ y) / (ones @ ones))
        self.mean = mean
        self._weights = whitener.T @ (whitener @ (y - mean))

    def _correlations(self, x: Array) -> tuple[Array, Array]:
        squares = squared_distances((x - self._centre) / self.lengthscales, self._scaled)
        return correlation_and_slope(self.kernel, squares)

    def _whitened(self, correlations: Array) -> Array:
        """`observations x rows`. Overwrites its argument."""
        return blas.dtrmm(1.0, self.whitener, correlations.T, lower=True, overwrite_b=True)

    def _variance(self, whitened: Array) -> Array:
        return np.maximum(self.outputscale * (1 - np.einsum("ij,ij->j", whitened, whitened)), LEAST_VARIANCE)

    def moments(self, x: Array) -> tuple[Array, Array]:
        """The noise-free function's posterior mean and variance at each row."""
        correlations = self._correlations(x)[0]
        mean = self.mean + correlations @ self._weights
        return mean, self._variance(self._whitened(correlations))

    def moments_and_gradients(self, x: Array) -> tuple[Array, Array, Array, Array]:
        """The mean, the variance, and their gradients (`rows x columns`)."""
        correlations, slope = self._correlations(x)
        mean = self.mean + correlations @ self._weights
        whitened = self._whitened(correlations)
        variance = self._variance(whitened)
        solved = blas.dtrmm(-2 * self.outputscale, self.whitener, whitened, lower=True, trans_a=True).T
        pulls = np.stack([slope * self._weights, slope * solved])
        scaled = (x - self._centre) / self.lengthscales
        gradients = (pulls.sum(axis=2)[..., None] * scaled - pulls @ self._scaled) * (2 / self.lengthscales)
        return mean, variance, gradients[0], gradients[1] * (variance > LEAST_VARIANCE)[:, None]

    def covariance(self, left: Array, right: Array) -> Array:
        """The noise-free function's posterior covariance, `len(left) x len(right)`."""
        whitened = [self._whitened(self._correlations(x)[0]) for x in (left, right)]
        prior = correlation(self.kernel, left, right, self.lengthscales)
        return self.outputscale * (prior - whitened[0].T @ whitened[1])

    def fitted(self) -> Array:
        """The posterior mean at the observations."""
        return self.y - self.noise / self.outputscale * self._weights

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each observation's mean and variance, noise included, given all the others."""
        precision = np.einsum("ij,ij->j", self.whitener, self.whitener)
        return self.y - self._weights / precision, self.outputscale / precision

    def given(self, x: Array, y: Array, noise: Array | float = 0.0) -> "GP":
        """This model after more observations. It grows the factor, so a row costs O(n^2)."""
        known, added = len(self.x), len(x)
        noise = np.maximum(np.broadcast_to(noise, added), JITTER * self.outputscale)
        whitened = self._whitened(self._correlations(x)[0])
        scaled = (x - self._centre) / self.lengthscales
        remainder = correlation_and_slope(self.kernel, squared_distances(scaled, scaled))[0] - whitened.T @ whitened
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
            whitener=whitener,
        )

    @cached_property
    def stock(self) -> SingleTaskGP:
        """The GPyTorch model with these data and hyperparameters, for whatever needs a kernel or fantasies."""
        width = self.x.shape[1]
        if self.kernel == "se":
            base = gpytorch.kernels.RBFKernel(ard_num_dims=width)
        else:
            base = gpytorch.kernels.MaternKernel(nu=1.5 if self.kernel == "matern32" else 2.5, ard_num_dims=width)
        x, y, noise = (torch.tensor(array) for array in (self.x, self.y[:, None], self.noise[:, None]))
        with validate_input_scaling(False), gpytorch.settings.min_fixed_noise(double_value=0.0):
            model = SingleTaskGP(x, y, noise, covar_module=gpytorch.kernels.ScaleKernel(base), outcome_transform=None)
        base.lengthscale = torch.tensor(self.lengthscales)
        model.covar_module.outputscale = x.new_tensor(self.outputscale)
        model.mean_module.constant = x.new_tensor(self.mean)
        return model.eval()

    @property
    def num_outputs(self) -> int:
        return 1

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def posterior(self, X: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        return self.stock.posterior(X, *args, **kwargs)
