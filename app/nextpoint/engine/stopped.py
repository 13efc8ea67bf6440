"""What a trial that was stopped early says about the objective."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import erfcx

from nextpoint.engine.fitting import Fit
from nextpoint.space import Space
from nextpoint.spec.work import Stopped

# Stopping rules cut most trials short, and each one in the GP costs as much as a result.
MOST_RECENT = 500
# Latent variance that allows for a stopping rule's mistakes.
DOUBT = 0.1


def with_stopped(fit: Fit, space: Space, stopped: list[Stopped], metric: str) -> Fit:
    """Takes a stopped trial as censored: it would have ended no better than the median finished one.

    Its last value is not final, so it only decides whether the trial was unpromising. One that was already ahead of
    that median was stopped for another reason, and says nothing.
    """
    ceiling = float(np.median(fit.gp.y[: len(fit.results)]))
    behind = [
        trial.parameters
        for trial in stopped[-MOST_RECENT:]
        if metric not in trial.values or fit.warp.latent(np.array(trial.values[metric])) <= ceiling
    ]
    if not behind:
        return fit
    x = space.encode(behind)
    mean, variance = fit.gp.moments(x)
    # One step of expectation propagation: the normal observation that has the same effect as the bound.
    total = np.sqrt(variance + DOUBT)
    z = np.minimum((ceiling - mean) / total, 5)
    hazard = math.sqrt(2 / math.pi) / erfcx(-z / math.sqrt(2))
    noise = np.maximum(total**2 / np.clip(hazard * (hazard + z), 1e-6, 1) - variance, DOUBT)
    return replace(fit, gp=fit.gp.given(x, mean - hazard / total * (variance + noise), noise))
