"""Several models with one output each, as a single one."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.posteriors import Posterior
from torch import Tensor

from nextpoint.engine.models.posteriors import joint, normal_posterior
from nextpoint.space.axes import Array


class _Combined(Model):
    num_outputs, batch_shape = 1, torch.Size()

    def __init__(self, models: Sequence[Model]) -> None:
        super().__init__()
        self.models = torch.nn.ModuleList(models)

    def _combined(self, means: Tensor, covariances: Tensor) -> tuple[Tensor, Tensor]:
        """The models run along the last dimension."""
        raise NotImplementedError

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        parts = zip(*(joint(model, X, observation_noise) for model in self.models), strict=True)
        posterior = normal_posterior(*self._combined(*(torch.stack(each, dim=-1) for each in parts)))
        return posterior_transform(posterior=posterior, X=X) if posterior_transform else posterior


class Mixture(_Combined):
    """An equal mixture, with a member for each draw of the hyperparameters. Its posterior has the mixture's moments."""

    def _combined(self, means: Tensor, covariances: Tensor) -> tuple[Tensor, Tensor]:
        mean = means.mean(dim=-1)
        offsets = means - mean[..., None]
        return mean, covariances.mean(dim=-1) + offsets @ offsets.mT / len(self.models)

    def condition_on_observations(self, X: Tensor, Y: Tensor, **kwargs: Any) -> Self:
        return type(self)([model.condition_on_observations(X, Y, **kwargs) for model in members(self)])

    def leave_one_out(self) -> tuple[Array, Array]:
        means, variances = np.stack([model.leave_one_out() for model in members(self)], axis=1)
        return means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0)


class WeightedSum(_Combined):
    """Of independent functions."""

    def __init__(self, models: Sequence[Model], weights: Array) -> None:
        super().__init__(models)
        self.weights = torch.tensor(weights)

    def _combined(self, means: Tensor, covariances: Tensor) -> tuple[Tensor, Tensor]:
        return means @ self.weights, covariances @ self.weights**2


def members(model: Model) -> list[Model]:
    return list(model.models) if isinstance(model, Mixture) else [model]
