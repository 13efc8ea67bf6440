"""An objective with a target, as the search sees it: its distance from the target, which is to be least."""

import math
from dataclasses import replace

import numpy as np
import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.posteriors import Posterior
from torch import Tensor

from nextpoint.engine.models.outcome import Outcome
from nextpoint.engine.models.posteriors import MarginalPosterior, marginals
from nextpoint.engine.models.warp import Warp


class Folded(Model):
    """-|f - centre| for a model of f, at single points. Its posterior has the folded normal's mean and variance.

    The distance has a crease along the target, which a GP of the distance itself would smooth over.
    """

    num_outputs, batch_shape = 1, torch.Size()

    def __init__(self, measured: Model, centre: float) -> None:
        super().__init__()
        self.measured, self.centre = measured, centre

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        mean, variance = marginals(self.measured, X, observation_noise is not False)
        offset, std = (mean - self.centre).abs(), variance.sqrt()
        z = offset / std
        # What the fold adds to the offset. The variance is written with it, so that nothing large cancels.
        added = 2 * std * ((-z * z / 2).exp() / math.sqrt(2 * math.pi) - z * torch.special.ndtr(-z))
        posterior = MarginalPosterior(-offset - added, variance - added * (2 * offset + added))
        return posterior_transform(posterior=posterior, X=X) if posterior_transform else posterior


def folded(outcome: Outcome, target: float) -> Outcome:
    """The outcome's warp is linear. The new one keeps its latent unit, and puts the target at 0."""
    linear = outcome.warp
    results = replace(outcome.results, values=np.abs(outcome.results.values - target))
    warp = Warp.of(results.values, -1.0)
    warp = replace(warp, centre=-warp.best / warp.spread, scale=linear.scale * linear.spread / warp.spread)
    model = Folded(outcome.model, float(linear.latent(np.array(target))))
    return replace(outcome, results=results, warp=warp, model=model, possible=(0.0, math.inf))
