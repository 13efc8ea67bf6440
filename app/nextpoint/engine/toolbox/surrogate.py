"""Any of the toolbox's models, behind the interface of the engine's `GP`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior
from gpytorch.distributions import MultivariateNormal

from nextpoint.engine.gp import LEAST_VARIANCE
from nextpoint.engine.scores import Acquisition, Score
from nextpoint.space.axes import Array

# As a share of the greatest: the least eigenvalue that a covariance keeps, so that BoTorch can factor it.
LEAST_EIGENVALUE = 1e-10


class Process(Protocol):
    """A Gaussian belief about the noise-free function. `GP` describes the methods."""

    def moments(self, x: Array) -> tuple[Array, Array]: ...

    def moments_and_gradients(self, x: Array) -> tuple[Array, Array, Array, Array]: ...

    def covariance(self, left: Array, right: Array) -> Array: ...

    def given(self, x: Array, y: Array, noise: Array | float = 0.0) -> Self: ...


class Residuals(Protocol):
    """What a fit says about its own observations."""

    def fitted(self) -> Array: ...

    def leave_one_out(self) -> tuple[Array, Array]: ...


class Member(NamedTuple):
    process: Process
    residuals: Residuals
    noise: float
    """The variance that a typical observation adds."""
    path: Callable[[Any, np.random.Generator], Score | Acquisition]
    """Draws a whole function from the process, or from what `given` makes of it."""


class Surrogate(Model):
    """An equal mixture of its members, taken as the normal with the mixture's mean and variance.

    It is a BoTorch model, so BoTorch's acquisitions work on a sparse GP or a network as they do on an exact GP.
    """

    def __init__(self, members: Sequence[Member], x: Array, y: Array) -> None:
        super().__init__()
        self.members, self.x, self.y = members, x, y

    @cached_property
    def parts(self) -> list["Surrogate"]:
        """Each member alone."""
        return [Surrogate([member], self.x, self.y) for member in self.members]

    @property
    def noise(self) -> float:
        return float(np.mean([member.noise for member in self.members]))

    def moments(self, x: Array) -> tuple[Array, Array]:
        return _mixed([member.process.moments(x) for member in self.members])

    def moments_and_gradients(self, x: Array) -> tuple[Array, Array, Array, Array]:
        each = [member.process.moments_and_gradients(x) for member in self.members]
        if len(each) == 1:
            return each[0]
        means, variances, of_means, of_variances = map(np.array, zip(*each, strict=True))
        offsets = means - means.mean(axis=0)
        of_variance = (of_variances + 2 * offsets[..., None] * of_means).mean(axis=0)
        return means.mean(axis=0), (variances + offsets**2).mean(axis=0), of_means.mean(axis=0), of_variance

    def covariance(self, left: Array, right: Array) -> Array:
        within = np.mean([member.process.covariance(left, right) for member in self.members], axis=0)
        if len(self.members) == 1:
            return within
        first, second = (np.array([member.process.moments(x)[0] for member in self.members]) for x in (left, right))
        return within + (first - first.mean(axis=0)).T @ (second - second.mean(axis=0)) / len(self.members)

    def fitted(self) -> Array:
        """At the results alone, as is `leave_one_out`."""
        return np.mean([member.residuals.fitted() for member in self.members], axis=0)

    def leave_one_out(self) -> tuple[Array, Array]:
        return _mixed([member.residuals.leave_one_out() for member in self.members])

    def given(self, x: Array, y: Array, noise: Array | float = 0.0) -> "Surrogate":
        members = [member._replace(process=member.process.given(x, y, noise)) for member in self.members]
        return Surrogate(members, np.vstack([self.x, x]), np.concatenate([self.y, y]))

    @property
    def num_outputs(self) -> int:
        return 1

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def posterior(
        self,
        X: torch.Tensor,
        output_indices: Any = None,
        observation_noise: Any = False,
        posterior_transform: Any = None,
    ) -> GPyTorchPosterior:
        """`X` is `batch x q x columns`. Gradients flow only when q is 1."""
        mean, covariance = self._marginals(X) if X.shape[-2] == 1 else self._joints(X)
        if observation_noise:
            covariance = covariance + self.noise * torch.eye(X.shape[-2], dtype=X.dtype)
        posterior = GPyTorchPosterior(MultivariateNormal(mean, covariance))
        return posterior_transform(posterior) if posterior_transform else posterior

    def _marginals(self, X: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        rows = X.reshape(-1, X.shape[-1])
        if rows.requires_grad:
            mean, variance, of_mean, of_variance = map(torch.tensor, self.moments_and_gradients(rows.detach().numpy()))
            # Zero, but it carries the closed-form gradients into autograd.
            step = rows - rows.detach()
            mean, variance = mean + (of_mean * step).sum(dim=1), variance + (of_variance * step).sum(dim=1)
        else:
            mean, variance = map(torch.tensor, self.moments(rows.numpy()))
        return mean.view(X.shape[:-1]), variance.view(*X.shape[:-1], 1)

    def _joints(self, X: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Batches repeat their rows many times over, so each distinct row is worked out once."""
        flat = np.ascontiguousarray(X.detach().reshape(-1, X.shape[-1]).numpy())
        _, first, index = np.unique(flat.view(f"V{flat[0].nbytes}")[:, 0], return_index=True, return_inverse=True)
        rows, index = flat[first], index.reshape(X.shape[:-1])
        variances, directions = np.linalg.eigh(self.covariance(rows, rows)[index[..., None], index[..., None, :]])
        variances = np.maximum(variances, np.maximum(LEAST_EIGENVALUE * variances[..., -1:], LEAST_VARIANCE))
        covariance = (directions * variances[..., None, :]) @ directions.swapaxes(-1, -2)
        return torch.tensor(self.moments(rows)[0][index]), torch.tensor(covariance)


def _mixed(moments: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    if len(moments) == 1:
        return moments[0]
    means, variances = map(np.array, zip(*moments, strict=True))
    return means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0)
