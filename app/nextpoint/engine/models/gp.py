"""The exact GP, on which every other model here is built."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self, TypeVar

import numpy as np
import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models import SingleTaskGP
from botorch.models.transforms.input import InputTransform
from botorch.posteriors import Posterior
from botorch.sampling import MCSampler
from botorch.settings import validate_input_scaling
from gpytorch.kernels import Kernel
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood
from gpytorch.means import ConstantMean, Mean, ZeroMean
from gpytorch.settings import min_fixed_noise
from torch import Tensor

from nextpoint.engine.models.basis import BasisMean
from nextpoint.engine.models.factor import Factor, Prior
from nextpoint.engine.models.noise import ResultNoise, RowNoise
from nextpoint.engine.models.posteriors import MarginalPosterior, normal_posterior
from nextpoint.space.axes import Array

AnyModule = TypeVar("AnyModule", bound=torch.nn.Module)


class ClosedFormGP(SingleTaskGP):
    """A `SingleTaskGP` whose `posterior` comes from a cached factor, at a tenth of GPyTorch's cost for a call.

    What the closed forms do not cover, such as a batch of fantasy models, is left to GPyTorch.
    """

    def __init__(
        self,
        x: Array,
        y: Array,
        row_noise: RowNoise,
        *,
        covar_module: Kernel,
        mean_module: Mean,
        noise: ResultNoise | None = None,
        input_transform: InputTransform | None = None,
    ) -> None:
        likelihood = FixedNoiseGaussianLikelihood(torch.ones(1))
        likelihood.noise_covar = noise or ResultNoise()
        with validate_input_scaling(False):
            super().__init__(
                torch.tensor(x),
                torch.tensor(y[:, None]),
                likelihood=likelihood,
                covar_module=covar_module,
                mean_module=mean_module,
                outcome_transform=None,
                input_transform=input_transform,
            )
        self._factor: Factor | None = None
        # GPyTorch's fantasies keep the variances of their results and forget the rest. A list is no submodule.
        self._new_noise = [self.noise]
        self.set_results(x, y, row_noise)

    @property
    def noise(self) -> ResultNoise:
        return self.likelihood.noise_covar

    def set_results(self, x: Array, y: Array, row_noise: RowNoise, correlated: Array | None = None) -> None:
        self.noise.x, self.noise.rows, self.noise.correlated = x, row_noise, correlated
        self.set_train_data(torch.from_numpy(x), torch.from_numpy(y), strict=False)

    def set_train_data(self, *args: Any, **kwargs: Any) -> None:
        super().set_train_data(*args, **kwargs)
        self._factor = None

    def _clear_cache(self) -> None:
        super()._clear_cache()
        self._factor = None

    def _apply(self, fn: Callable[[Tensor], Tensor]) -> Self:
        # BoTorch's analytic acquisitions call `to` in each forward, and a walk through the modules outlasts the call.
        if vars(self).get("_factor") and fn(self.train_targets) is self.train_targets:
            return self
        self._factor = None
        return super()._apply(fn)

    def freeze(self) -> Self:
        """Ends the fit. Copies of a frozen model may share its hyperparameters."""
        return self.requires_grad_(False).eval()

    @property
    def factor(self) -> Factor:
        if not self._factor:
            x, y, noise = self.train_inputs[0].numpy(force=True), self.train_targets.numpy(force=True), self.noise
            variances = noise.independent() if noise.correlated is None else noise.covariance()
            prior = Prior(self.mean_module, self.covar_module, x[0])
            self._factor = Factor.of(prior, x, y, variances.numpy(force=True))
        return self._factor

    def fit_constant(self) -> None:
        """Sets the mean's constant to its most likely value, which `ClosedFormMarginalLogLikelihood` assumes."""
        if isinstance(self.mean_module, ConstantMean):
            old = self.factor
            old.prior.mean.constant = old.most_likely_constant()
            self.mean_module.raw_constant.data.fill_(old.prior.mean.constant)
            self._factor, self.prediction_strategy = Factor(old.prior, old.x, old.y, old.whitener), None

    def leave_one_out(self) -> tuple[Array, Array]:
        return self.factor.leave_one_out()

    def _has_closed_form(self) -> bool:
        if self._factor:
            return True
        y, known_mean = self.train_targets, type(self.mean_module) in (ZeroMean, ConstantMean, BasisMean)
        return isinstance(self.noise, ResultNoise) and known_mean and y.is_cpu and y.dtype == torch.float64

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        if self.training:
            self.eval()
        if not self._has_closed_form():
            noise = self.noise_at(X) if observation_noise is True else observation_noise
            return super().posterior(X, output_indices, noise, posterior_transform)
        X = X if X.dtype == torch.float64 else X.double()
        inputs = self.input_transform(X) if "input_transform" in self._modules else X
        if X.shape[-2] == 1 and observation_noise is False:
            posterior = MarginalPosterior(*self.factor.marginals(inputs))
        else:
            posterior = normal_posterior(*self._joint(inputs, observation_noise))
        return posterior_transform(posterior=posterior, X=X) if posterior_transform else posterior

    def _joint(self, X: Tensor, observation_noise: bool | Tensor) -> tuple[Tensor, Tensor]:
        if X.shape[-2] == 1:
            mean, covariance = self.factor.marginals(X)
            mean = mean[..., 0]
        else:
            mean, covariance = self.factor.joint(X, self.mean_module)
        if observation_noise is False:
            return mean, covariance
        noise = observation_noise if isinstance(observation_noise, Tensor) else self.noise_at(X)
        return mean, covariance + noise[..., 0].expand_as(mean).diag_embed()

    def noise_at(self, X: Tensor) -> Tensor:
        """The variance of a new result, `batch x q x 1`."""
        return self._new_noise[0].at(X)[..., None]

    def fantasize(self, X: Tensor, sampler: MCSampler, observation_noise: Tensor | None = None, **kwargs: Any) -> Self:
        noise = self.noise_at(X).detach() if observation_noise is None else observation_noise
        return super().fantasize(X, sampler, noise, **kwargs)

    def condition_on_observations(self, X: Tensor, Y: Tensor, noise: Tensor | None = None, **kwargs: Any) -> Self:
        """Without `noise`, the observations are as noisy as a new result is expected to be."""
        noise = self.noise_at(X).detach() if noise is None else noise
        single = X.dim() == Y.dim() == 2 and not any(each.requires_grad for each in (X, Y, *self.parameters()))
        if single and self._has_closed_form():
            return self._extended(self.transform_inputs(X).numpy(), Y.numpy()[:, 0], noise.numpy()[:, 0])
        if self.prediction_strategy is None:
            # GPyTorch updates the caches that its own first prediction makes.
            super().posterior(X.detach().reshape(-1, X.shape[-1])[:1])
        factor, self._factor = self._factor, None
        try:
            with min_fixed_noise(double_value=0.0):
                return super().condition_on_observations(X, Y, noise=noise, **kwargs)
        finally:
            self._factor = factor

    def _extended(self, x: Array, y: Array, variances: Array) -> Self:
        factor, variances = self.factor.extended(x, y, variances)
        model = _shallow_copy(self)
        model.likelihood = _shallow_copy(self.likelihood)
        model.likelihood.noise_covar = _shallow_copy(self.noise)
        rows = RowNoise(*map(np.concatenate, zip(self.noise.rows, RowNoise.exactly(variances), strict=True)))
        model.set_results(factor.x, factor.y, rows, self.noise.correlated)
        model._factor, model._original_train_inputs = factor, model.train_inputs[0]
        return model


def _shallow_copy(module: AnyModule) -> AnyModule:
    """Shares the submodules, until one is assigned."""
    twin = copy(module)
    twin._modules = dict(module._modules)
    return twin
