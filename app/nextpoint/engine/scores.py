"""What the search maximises: any BoTorch acquisition, and closed forms of the few that the default needs."""

import math
from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from botorch.acquisition.analytic import LogExpectedImprovement
from scipy.special import erfcx, log_ndtr, ndtr

from nextpoint.engine.gp import GP
from nextpoint.space.axes import Array

LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)
# Rows for each call of a tensor acquisition, which bounds the memory that Monte Carlo ones take.
CHUNK = 256

Acquisition = Callable[[torch.Tensor], torch.Tensor]
"""As in BoTorch: `rows x 1 x columns` to `rows`."""


@runtime_checkable
class Score(Protocol):
    """A function of rows. Greater is better."""

    differentiable: bool

    def values(self, x: Array) -> Array: ...

    def values_and_gradients(self, x: Array) -> tuple[Array, Array]: ...


class TensorScore:
    """An acquisition on tensors, with gradients from autograd."""

    def __init__(self, acquisition: Acquisition, *, differentiable: bool = True, device: str = "cpu") -> None:
        self.acquisition, self.differentiable, self.device = acquisition, differentiable, device

    def values(self, x: Array) -> Array:
        with torch.no_grad():
            chunks = torch.tensor(x[:, None], device=self.device).split(CHUNK)
            return torch.cat([self.acquisition(chunk) for chunk in chunks]).double().cpu().numpy()

    def values_and_gradients(self, x: Array) -> tuple[Array, Array]:
        rows = torch.tensor(x[:, None], device=self.device, requires_grad=True)
        values = self.acquisition(rows)
        (gradients,) = torch.autograd.grad(values.sum(), rows)
        return values.detach().double().cpu().numpy(), gradients[:, 0].nan_to_num(0, 0, 0).cpu().numpy()


def as_score(acquisition: Score | Acquisition) -> Score:
    return acquisition if isinstance(acquisition, Score) else TensorScore(acquisition)


class Sum:
    """Adds scores. For scores that are logarithms, that weights one by the others."""

    def __init__(self, *terms: Score | Acquisition) -> None:
        self.terms = [as_score(term) for term in terms]
        self.differentiable = all(term.differentiable for term in self.terms)

    def values(self, x: Array) -> Array:
        return np.sum([term.values(x) for term in self.terms], axis=0)

    def values_and_gradients(self, x: Array) -> tuple[Array, Array]:
        values, gradients = zip(*(term.values_and_gradients(x) for term in self.terms), strict=True)
        return np.sum(values, axis=0), np.sum(gradients, axis=0)


class MomentScore:
    """A score that depends on a row only through one GP's mean and standard deviation."""

    differentiable = True
    model: GP

    def of_moments(self, mean: Array, std: Array) -> tuple[Array, Array, Array]:
        """The score, and its derivatives by the mean and by the standard deviation."""
        raise NotImplementedError

    def values(self, x: Array) -> Array:
        mean, variance = self.model.moments(x)
        return self.of_moments(mean, np.sqrt(variance))[0]

    def values_and_gradients(self, x: Array) -> tuple[Array, Array]:
        mean, variance, mean_gradient, variance_gradient = self.model.moments_and_gradients(x)
        std = np.sqrt(variance)
        values, by_mean, by_std = self.of_moments(mean, std)
        return values, by_mean[:, None] * mean_gradient + (by_std / (2 * std))[:, None] * variance_gradient


class LogEI(MomentScore, LogExpectedImprovement):
    """BoTorch's log expected improvement (Ament et al. 2023), with its gradient in closed form for arrays."""

    def __init__(self, model: GP, best: float) -> None:
        LogExpectedImprovement.__init__(self, model, best_f=torch.tensor(best, dtype=torch.float64))
        self.best = best

    def of_moments(self, mean: Array, std: Array) -> tuple[Array, Array, Array]:
        # EI = std * (pdf(z) + z * cdf(z)). Below zero both terms are divided by pdf(z), which would underflow.
        z = (mean - self.best) / std
        below, above = np.minimum(z, 0), z > 0
        pdf = np.where(above, np.exp(-0.5 * z * z - LOG_ROOT_TAU), 1)
        cdf = np.where(above, ndtr(z), math.sqrt(math.pi / 2) * erfcx(below / -math.sqrt(2)))
        # Far out the two terms cancel, and the asymptote is the more exact.
        gain = std * np.where(z < -1e4, 1 / (below * below + 3), pdf + z * cdf)
        return np.log(gain) - ~above * (0.5 * below * below + LOG_ROOT_TAU), cdf / gain, pdf / gain


class NoisyLogEI(LogEI):
    """Log EI, times the squared share of a new result's variance that is the function's and not the noise's.

    Plain EI keeps returning to a noisy incumbent, where one more result teaches next to nothing. Huang et al. 2006
    damp it for the same reason, by another factor.
    """

    def __init__(self, model: GP, best: float, noise: float) -> None:
        super().__init__(model, best)
        self.noise = noise

    def of_moments(self, mean: Array, std: Array) -> tuple[Array, Array, Array]:
        value, by_mean, by_std = super().of_moments(mean, std)
        total = std * std + self.noise
        return value + 2 * np.log(std * std / total), by_mean, by_std + 4 * self.noise / (std * total)

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        variance = self._mean_and_sigma(X)[1].view(X.shape[:-2]) ** 2
        return super().forward(X) + 2 * torch.log(variance / (variance + self.noise))


class LogProbability(MomentScore):
    """The log probability that the function, plus noise of this variance, exceeds a latent threshold."""

    def __init__(self, model: GP, threshold: float, *, noise: float = 0.0, weight: float = 1.0) -> None:
        self.model, self.threshold, self.noise, self.weight = model, threshold, noise, weight

    def of_moments(self, mean: Array, std: Array) -> tuple[Array, Array, Array]:
        total = np.sqrt(std**2 + self.noise)
        z = (mean - self.threshold) / total
        by_mean = self.weight * math.sqrt(2 / math.pi) / erfcx(np.minimum(z, 30) / -math.sqrt(2)) / total
        return self.weight * log_ndtr(z), by_mean, -by_mean * z * std / total


class Bound(MomentScore):
    """The mean plus `kappa` standard deviations. A negative `kappa` prefers what is surely good."""

    def __init__(self, model: GP, kappa: float) -> None:
        self.model, self.kappa = model, kappa

    def of_moments(self, mean: Array, std: Array) -> tuple[Array, Array, Array]:
        return mean + self.kappa * std, np.ones_like(mean), np.full_like(std, self.kappa)
