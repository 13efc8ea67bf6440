"""Results that are only bounds: trials that were stopped early, and readings past an instrument's limit."""

import math

import numpy as np
from scipy.special import erfcx

from nextpoint.engine.models.combined import members
from nextpoint.engine.models.fidelity import FidelityScale
from nextpoint.engine.models.gp import ClosedFormGP
from nextpoint.engine.models.noise import RowNoise
from nextpoint.engine.models.outcome import Outcome
from nextpoint.engine.models.posteriors import moments
from nextpoint.space.axes import Array

# Latent variance that allows for a stopping rule's mistakes.
DOUBT = 0.1
# Readings past a limit are updated all at once, so each sweep goes only part of the way, or neighbours would overshoot.
SWEEPS, DAMPING = 12, 0.6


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
    return outcome.given(x, *_site(*moments(outcome.model, x), ceilings, DOUBT))


def take_as_bounds(outcome: Outcome, sides: Array) -> None:
    """Has an exact GP, fitted to readings at their limits, know only that they lie beyond.

    `sides` is 1 for a result that is above its value, -1 for one below, and 0 for an exact one.
    """
    at = np.flatnonzero(sides)
    # Times this, a latent limit is a ceiling.
    way = -sides[at] * outcome.warp.sign
    for model in members(outcome.model):
        if type(model) is not ClosedFormGP:
            return
        x, y, rows = model.factor.x, model.factor.y.copy(), model.noise.rows
        ceilings, own = way * y[at], model.noise.noise.numpy()[at]
        noise = own
        for sweep in range(SWEEPS):
            mean, total = (each[at] for each in model.leave_one_out())
            new_y, new_noise = _site(way * mean, np.maximum(total - noise, 1e-12), ceilings, own)
            # The limits themselves are far too sure to be blended in.
            kept, new = (1 - DAMPING) * (sweep > 0) / noise, DAMPING / new_noise
            y[at], noise, known = (kept * y[at] + new * way * new_y) / (kept + new), 1 / (kept + new), rows.known.copy()
            known[at] += noise - own
            model.set_results(x, y.copy(), RowNoise(known, rows.inferred, rows.nugget))


def _site(mean: Array, variance: Array, ceilings: Array, doubt: Array | float) -> tuple[Array, Array]:
    """A step of expectation propagation: the normal observation that has the same effect as a bound, and its noise."""
    total = np.sqrt(variance + doubt)
    z = np.minimum((ceilings - mean) / total, 5)
    hazard = math.sqrt(2 / math.pi) / erfcx(-z / math.sqrt(2))
    noise = np.maximum(total**2 / np.clip(hazard * (hazard + z), 1e-6, 1) - variance, doubt)
    return mean - hazard / total * (variance + noise), noise
