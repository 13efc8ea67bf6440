"""Normal posteriors, and reading any BoTorch model through its `posterior`."""

from functools import cached_property

import numpy as np
import torch
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior
from botorch.posteriors.fully_bayesian import GaussianMixturePosterior
from gpytorch.distributions import MultivariateNormal
from linear_operator.operators import DenseLinearOperator
from torch import Tensor

from nextpoint.engine.models.factor import LEAST_VARIANCE
from nextpoint.space.axes import Array

# Rows at a time, to bound the memory that a posterior takes.
CHUNK = 1_000
# A value taken as known keeps this share of a result's noise. With none, a few dozen running trials would leave a
# model of finite rank in no doubt anywhere.
KNOWN = 0.01


class MarginalPosterior(GPyTorchPosterior):
    """At one row in each batch. Making GPyTorch's distribution costs more than the moments, so it waits for a use."""

    def __init__(self, mean: Tensor, variance: Tensor) -> None:
        """Both are `batch x 1 x 1`."""
        self._mean, self._variance, self._is_mt = mean, variance, False
        self._device, self._dtype = mean.device, mean.dtype

    @property
    def mean(self) -> Tensor:
        return self._mean

    @property
    def variance(self) -> Tensor:
        return self._variance

    @cached_property
    def distribution(self) -> MultivariateNormal:
        return MultivariateNormal(self._mean[..., 0], DenseLinearOperator(self._variance))


def normal_posterior(mean: Tensor, covariance: Tensor) -> GPyTorchPosterior:
    """From `batch x q` and `batch x q x q`."""
    if mean.shape[-1] == 1:
        return MarginalPosterior(mean[..., None], covariance)
    return GPyTorchPosterior(MultivariateNormal(mean, DenseLinearOperator(covariance)))


def joint(model: Model, X: Tensor, observation_noise: bool | Tensor = False) -> tuple[Tensor, Tensor]:
    """The mean (`batch x q`) and the covariance (`batch x q x q`). A mixture gives its own."""
    posterior = model.posterior(X, observation_noise=observation_noise)
    if isinstance(posterior, GaussianMixturePosterior):
        return posterior.mixture_mean[..., 0], posterior.mixture_covariance_matrix
    covariance = posterior.variance if X.shape[-2] == 1 else posterior.distribution.covariance_matrix
    return posterior.mean[..., 0], covariance


def marginals(model: Model, X: Tensor, observation_noise: bool = False) -> tuple[Tensor, Tensor]:
    """The mean and the variance at `batch x 1 x columns`, each `batch x 1 x 1`."""
    posterior = model.posterior(X, observation_noise=observation_noise)
    if isinstance(posterior, MarginalPosterior):
        return posterior.mean, posterior.variance
    if isinstance(posterior, GaussianMixturePosterior):
        return posterior.mixture_mean, posterior.mixture_variance.clamp_min(LEAST_VARIANCE)
    return posterior.mean, posterior.variance.clamp_min(LEAST_VARIANCE)


@torch.no_grad()
def moments(model: Model, x: Array, observation_noise: bool = False) -> tuple[Array, Array]:
    """As `marginals`, for `rows x columns`."""
    parts = [marginals(model, chunk, observation_noise) for chunk in torch.tensor(x[:, None]).split(CHUNK) if len(x)]
    mean, variance = (np.concatenate([[], *(part[index].numpy().ravel() for part in parts)]) for index in (0, 1))
    return mean, variance


def noise_variance(model: Model, x: Array) -> Array:
    """Of a new result at each row."""
    return np.maximum(moments(model, x, observation_noise=True)[1] - moments(model, x)[1], LEAST_VARIANCE)


@torch.no_grad()
def conditioned(model: Model, x: Array, y: Array, noise: Array | None = None) -> Model:
    """After these observations, which without `noise` are taken as known. A model that cannot take them stays."""
    noise = KNOWN * noise_variance(model, x) if noise is None else noise
    try:
        return model.condition_on_observations(
            torch.tensor(x), torch.tensor(y[:, None]), noise=torch.tensor(noise[:, None])
        )
    except NotImplementedError:
        return model


@torch.no_grad()
def spectrum(model: Model, x: Array) -> tuple[Array, Array, Array]:
    """The mean at these rows, and the standard deviations and directions of the principal components, least first."""
    mean, covariance = joint(model, torch.tensor(x))
    # Near neighbours make the covariance singular, which a Cholesky factor would need jitter for.
    variances, directions = np.linalg.eigh(covariance.numpy())
    return mean.numpy(), np.sqrt(np.maximum(variances, 0)), directions


def draws(model: Model, x: Array, count: int, rng: np.random.Generator) -> Array:
    """`count x rows`: functions drawn from the posterior."""
    mean, stds, directions = spectrum(model, x)
    return mean + rng.standard_normal((count, len(x))) @ (directions * stds).T
