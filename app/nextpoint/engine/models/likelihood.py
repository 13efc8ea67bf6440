"""The marginal likelihood and its gradient in closed form (Rasmussen and Williams 2006, section 5.4.1)."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from gpytorch import Module
from gpytorch.kernels import Kernel, ScaleKernel
from gpytorch.means import ConstantMean
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.priors import MultivariateNormalPrior, NormalPrior
from scipy.linalg import blas, lapack
from torch import Tensor

from nextpoint.engine.models.autograd import Pullback, closed_form
from nextpoint.engine.models.closed_forms import (
    PriorMean,
    cholesky,
    correlation_and_slope,
    is_stationary,
    mixing_matrix,
    squared_distances,
    unit_covariances,
)
from nextpoint.engine.models.gp import ClosedFormGP
from nextpoint.engine.models.kernels import TiedLengthscales, summands
from nextpoint.engine.models.noise import ResultNoise
from nextpoint.engine.models.priors import LogNormal, declare, log_peak, precision
from nextpoint.space.axes import Array

# A warp that bends within the noise would explain any reading near the best, so softness starts at this many sems.
SOFTNESS_IN_SEMS = 8.0

Places = dict[Tensor, slice]


def least_softness(gaps: Array, sem: Array) -> float:
    better = sem[(gaps <= 1) & ~np.isnan(sem)]
    return SOFTNESS_IN_SEMS * float(np.median(better)) if len(better) else 0.0


class LearntWarp(Module):
    """The softness of a `Warp`, as a hyperparameter that is learnt with the GP's (Snelson et al. 2003)."""

    def __init__(self, prior: LogNormal, least: float) -> None:
        super().__init__()
        declare(self, "softness", prior)
        self.least = least


class ClosedFormMarginalLogLikelihood(ExactMarginalLogLikelihood):
    """GPyTorch's, for the results that the model holds now, with the mean's constant at its most likely value.

    With a `warp` the targets are gaps and the known variances are theirs. The value is then the gaps' density, so it
    includes the warp's Jacobian. A singular covariance raises LinAlgError.
    """

    def __init__(self, model: ClosedFormGP, warp: LearntWarp | None = None) -> None:
        super().__init__(model.likelihood, model)
        self.warp, noise, x = warp, model.noise, model.train_inputs[0].numpy()
        self.hyperparameters = {
            name.removeprefix("model."): each
            for name, each in self.named_parameters()
            if each.requires_grad and not name.endswith("raw_constant")
        }
        """By name. A *vector* holds all their entries, in this order."""
        ends = np.cumsum([each.numel() for each in self.hyperparameters.values()]).tolist()
        self.places = {
            each: slice(end - each.numel(), end) for each, end in zip(self.hyperparameters.values(), ends, strict=True)
        }
        """Where each parameter lies in a vector."""
        self._centre, self._precision, self.other_priors = np.zeros(ends[-1]), np.zeros((ends[-1], ends[-1])), []
        self._peak = 0.0
        for _, module, prior, closure, _ in [*model.named_priors(), *(warp.named_priors() if warp else ())]:
            if isinstance(prior, NormalPrior | MultivariateNormalPrior) and (at := self.places.get(closure(module))):
                self._centre[at] = prior.mean.numpy()
                self._precision[at, at] = precision(prior, at.stop - at.start)
                self._peak += log_peak(prior, at.stop - at.start)
            else:
                self.other_priors.append((prior, lambda module=module, closure=closure: closure(module)))

        self._prior_mean = PriorMean(model.mean_module).varying(x)[0]
        self._has_constant = isinstance(model.mean_module, ConstantMean)
        self._warp = _Warping(warp, noise.rows.known, self.places)
        self._noise = _LearntNoise(noise, x, self.places)
        self._covariance = _Covariance(summands(model.covar_module), x, self.places)

    def forward(self, function_dist: Any, target: Tensor, *params: Any) -> Tensor:
        """The prior is read from the model's modules, so `function_dist` is not needed."""
        (value,) = closed_form(lambda *raw: self._evaluate(target.numpy(), raw), *self.hyperparameters.values())
        for prior, quantity in self.other_priors:
            value = value + prior.log_prob(quantity()).sum() / len(target)
        return value

    def _evaluate(self, target: Array, raw: tuple[Array, ...]) -> tuple[list[Array], Pullback]:
        vector, count = np.concatenate([each.ravel() for each in raw]), len(target)
        offset = vector - self._centre
        gradient = -self._precision @ offset
        value = self._peak + 0.5 * offset @ gradient
        latent, known, log_jacobian, warp_pullback = self._warp(target, vector, gradient)
        learnt, noise_pullback = self._noise(vector, gradient)
        covariance, kernel_pullback = self._covariance(vector, gradient)
        covariance.flat[:: count + 1] += known + learnt

        factor, residuals = cholesky(covariance), latent - self._prior_mean
        if self._has_constant:
            pull = lapack.dpotrs(factor, np.ones(count), lower=True)[0]
            residuals = residuals - pull @ residuals / pull.sum()
        weights = lapack.dpotrs(factor, residuals, lower=True)[0]
        value += log_jacobian - np.log(factor.diagonal()).sum() - (weights @ residuals + count * math.log(math.tau)) / 2

        # It overwrites the factor, so it must not run twice.
        @cache
        def whole_gradient() -> Array:
            inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
            by_noise = 0.5 * (weights**2 - inverse.diagonal())
            # Only the inverse's lower triangle is filled, so it counts twice against the full outer product.
            minus_by_covariance = blas.dger(-0.5, weights, weights, a=inverse, overwrite_a=True).T
            minus_by_covariance.flat[:: count + 1] = -by_noise
            kernel_pullback(minus_by_covariance)
            noise_pullback(by_noise)
            warp_pullback(-weights, by_noise)
            return gradient

        def pullback(by_value: Array) -> list[Array]:
            scaled = whole_gradient() * (by_value / count)
            return [scaled[at].reshape(each.shape) for at, each in zip(self.places.values(), raw, strict=True)]

        return [np.array(value / count)], pullback


# Each of these parts also returns a function that adds its hyperparameters' share to `gradient`.


class _Warping:
    def __init__(self, warp: LearntWarp | None, known: Array, places: Places) -> None:
        self._known, self._least = known, warp.least if warp else 0.0
        self._at = places[warp.raw_softness] if warp else None

    def __call__(self, gaps: Array, vector: Array, gradient: Array) -> tuple[Array, Array, float, Callable]:
        """The latent values, their known variances, and the log Jacobian."""
        if (at := self._at) is None:
            return gaps, self._known, 0.0, lambda *_: None
        count, softness = len(gaps), math.exp(vector[at][0]) + self._least
        bent = np.log1p(gaps / softness)
        bent -= bent.sum() / count
        scale = math.sqrt(bent @ bent / count) or 1.0
        latent, slope = bent / -scale, 1 / (scale * (gaps + softness))
        known = self._known * slope**2

        def pullback(by_latent: Array, by_noise: Array) -> None:
            # A shift of every latent value does not count: the mean absorbs it.
            share = gaps / (gaps + softness)
            of_log_scale = latent @ share / (count * scale)
            by_log_softness = by_latent @ (share / scale - latent * of_log_scale)
            by_log_softness += (1 + 2 * by_noise * known) @ (share - 1 - of_log_scale)
            gradient[at] += by_log_softness * math.exp(vector[at][0]) / softness

        return latent, known, np.log(slope).sum(), pullback


class _LearntNoise:
    def __init__(self, noise: ResultNoise, x: Array, places: Places) -> None:
        self._rows, self._inferred = noise.rows, [places[noise.raw_inferred].start]
        self._nugget = [
            places[each].start for each in (noise.raw_nugget, *(k.raw_outputscale for k in noise.relative_to))
        ]
        self._powers = np.ones((1, len(x)))
        if noise.distance:
            self._inferred.append(places[noise.raw_growth].start)
            self._powers = np.vstack([self._powers, noise.distance(x)])

    def __call__(self, vector: Array, gradient: Array) -> tuple[Array, Callable]:
        inferred = self._rows.inferred * np.exp(vector[self._inferred] @ self._powers)
        nugget = self._rows.nugget * math.exp(vector[self._nugget].sum())

        def pullback(by_noise: Array) -> None:
            gradient[self._inferred] += self._powers @ (by_noise * inferred)
            gradient[self._nugget] += by_noise @ nugget

        return inferred + nugget, pullback


class _Covariance:
    """A stationary kernel, if the first is one, and others whose only hyperparameters are variances."""

    def __init__(self, kernels: list[Kernel], x: Array, places: Places) -> None:
        self._stationary = _StationaryCovariance(kernels[0], x, places) if is_stationary(kernels[0]) else None
        others, self._shape = kernels[bool(self._stationary) :], (len(x), len(x))
        self._variances = np.r_[(slice(0), *(places[next(each.parameters())] for each in others))].astype(int)
        terms = [np.empty((0, *self._shape)), *(unit_covariances(each, x) for each in others)]
        self._terms = np.concatenate(terms).reshape(len(self._variances), len(x) ** 2)

    def __call__(self, vector: Array, gradient: Array) -> tuple[Array, Callable]:
        variances = np.exp(vector[self._variances])
        covariance, rest = self._stationary(vector, gradient) if self._stationary else (np.zeros(self._shape), None)
        if len(variances):
            covariance += (variances @ self._terms).reshape(self._shape)

        def pullback(minus_by_covariance: Array) -> None:
            gradient[self._variances] -= variances * (self._terms @ minus_by_covariance.ravel())
            if rest:
                rest(minus_by_covariance)

        return covariance, pullback


class _StationaryCovariance:
    def __init__(self, kernel: ScaleKernel, x: Array, places: Places) -> None:
        self._x, self._kernel, base = x - x.mean(axis=0), kernel.base_kernel, kernel.base_kernel.base_kernel
        self._outputscale, self._lengthscales = places[kernel.raw_outputscale], places[base.raw_lengthscale]
        self._mixing = None if self._kernel.pairs is None else places[self._kernel.raw_mixing]
        ties = base.raw_lengthscale_constraint
        self._groups, self._log_sizes = np.arange(x.shape[1]), np.zeros(x.shape[1])
        if isinstance(ties, TiedLengthscales):
            self._groups, self._log_sizes = ties.groups, ties.log_sizes

    def __call__(self, vector: Array, gradient: Array) -> tuple[Array, Callable]:
        x, kernel, diagonal = self._x, self._kernel, slice(None, None, len(self._x) + 1)
        lengthscales = np.exp(vector[self._lengthscales][self._groups] + self._log_sizes)
        scaled = (x @ mixing_matrix(kernel, vector[self._mixing]) if self._mixing else x) / lengthscales
        correlation, slope = correlation_and_slope(kernel.name, squared_distances(scaled, scaled))
        correlation.flat[diagonal] = 1
        outputscale = math.exp(vector[self._outputscale][0])

        def pullback(pairs: Array) -> None:
            gradient[self._outputscale] -= outputscale * (pairs.ravel() @ correlation.ravel())
            pairs *= slope
            pairs.flat[diagonal] = 0
            totals = pairs.sum(axis=0) + pairs.sum(axis=1)
            by_scaled = 2 * outputscale * (pairs @ scaled + pairs.T @ scaled - totals[:, None] * scaled)
            gradient[self._lengthscales] -= np.bincount(self._groups, np.einsum("ij,ij->j", scaled, by_scaled))
            if self._mixing:
                gradient[self._mixing] += kernel.unit * (x.T @ by_scaled / lengthscales)[kernel.pairs]

        return outputscale * correlation, pullback
