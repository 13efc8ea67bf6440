"""What a trial that was stopped early says about an objective."""

import math

import numpy as np
from scipy.special import erfcx

from nextpoint.engine.models.fidelity import FidelityScale
from nextpoint.engine.models.outcome import Outcome
from nextpoint.engine.models.posteriors import moments
from nextpoint.space.axes import Array

# Latent variance that allows for a stopping rule's mistakes.
DOUBT = 0.1


def censored(
    outcome: Outcome, x: Array, steps: Array, last_values: Array, fidelity: FidelityScale | None, depth: float
) -> Outcome:
    """A stopped trial would have ended no better than the median finished one at its fidelity.

    The sooner it was stopped, and the worse its last value then, the lower that ceiling, by up to `depth`. The value,
    NaN if there is none, is not final, so only its rank counts. A trial that was already ahead of the median says
    nothing.
    """
    latent = outcome.warp.latent(outcome.results.values)
    ceilings = np.full(len(x), np.median(latent))
    for distance in np.unique(fidelity.distance(x)) if fidelity else ():
        assert fidelity
        apart = np.abs(fidelity.distance(outcome.results.x) - distance)
        ceilings[fidelity.distance(x) == distance] = np.median(latent[apart == apart.min()])
    behind = ~(outcome.warp.latent(last_values) > ceilings)
    if not behind.any():
        return outcome
    x, reached = (
        x[behind],
        np.column_stack([steps, np.nan_to_num(outcome.warp.latent(last_values), nan=np.inf)])[behind],
    )
    ranks = np.unique(-reached, axis=0, return_inverse=True)[1]
    ceilings = ceilings[behind] - depth * ranks / (ranks.max() + 1)
    mean, variance = moments(outcome.model, x)
    # One step of expectation propagation: the normal observation that has the same effect as the bound.
    total = np.sqrt(variance + DOUBT)
    z = np.minimum((ceilings - mean) / total, 5)
    hazard = math.sqrt(2 / math.pi) / erfcx(-z / math.sqrt(2))
    noise = np.maximum(total**2 / np.clip(hazard * (hazard + z), 1e-6, 1) - variance, DOUBT)
    return outcome.given(x, mean - hazard / total * (variance + noise), noise)
