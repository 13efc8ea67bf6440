"""A surrogate from a package that the operator has installed."""

import numpy as np
import torch

from nextpoint.engine.models.outcome import Outcome, Training
from nextpoint.engine.models.surrogates import median_warp
from nextpoint.spec import plugins

# A told sem of 0 gives this latent variance, which is the least that GPyTorch accepts.
LEAST_NOISE = 1e-6


def fit_plugin(training: Training) -> Outcome:
    """It keeps no state, so it is fitted afresh for each round and reading."""
    results, warp = training.results, median_warp(training)
    told = results.told_variance(warp)[:, None]
    training.random()
    model = plugins.load(plugins.SURROGATES, training.surrogate.kind)(
        train_X=torch.tensor(results.x),
        train_Y=torch.tensor(warp.latent(results.values)[:, None]),
        train_Yvar=None if np.isnan(told).any() else torch.tensor(told).clamp_min(LEAST_NOISE),
    )
    return Outcome(results, warp, model.eval().requires_grad_(False), {}, {"warp_softness": warp.softness})
