"""The chance that a metric keeps to its outcome constraints."""

import numpy as np
from scipy.special import log_ndtr

from nextpoint.engine.fitting import Fit
from nextpoint.engine.scores import LOG_ROOT_TAU, MomentScore
from nextpoint.space.axes import Array

# On the latent scale, where results have a standard deviation of 1: as good as infinite, and safe to square.
FAR = 1e6
# The least latent width of an allowed range, so that one of a single value still has a chance.
NARROWEST = 1e-3


def _eased(bound: float, beyond: Array, fit: Fit, outwards: float) -> float:
    """A count or a flag can sit exactly on its bound, where a normal belief would give it even odds for ever.

    So a bound that results have hit moves half-way to the nearest result that breaks it.
    """
    if bound not in fit.results.values:
        return bound
    return bound + outwards * (float(np.abs(beyond - bound).min()) if len(beyond) else fit.warp.spread) / 2


class LogWithin(MomentScore):
    """The log probability that the noise-free metric lies between two bounds, which may be infinite."""

    def __init__(self, fit: Fit, low: float, high: float, weight: float = 1.0) -> None:
        values = fit.results.values
        eased = [_eased(low, values[values < low], fit, -1), _eased(high, values[values > high], fit, 1)]
        self.low, high = np.sort(np.clip(fit.warp.latent(np.array(eased)), -FAR, FAR))
        self.model, self.high, self.weight = fit.gp, max(high, self.low + NARROWEST), weight

    def of_moments(self, mean: Array, std: Array) -> tuple[Array, Array, Array]:
        # The normal is symmetric, so mirror the range into its lower tail, where probabilities keep their precision.
        mirror = np.where(2 * mean < self.low + self.high, -1.0, 1.0)
        far, near = np.sort(mirror * (np.array([[self.low], [self.high]]) - mean) / std, axis=0)
        far, near = np.maximum(far, -2 * FAR), np.maximum(near, -FAR)
        below = log_ndtr(near)
        logs = below + np.log(-np.expm1(np.minimum(log_ndtr(far) - below, -1e-15)))
        at_far, at_near = (np.exp(-0.5 * z * z - LOG_ROOT_TAU - logs) * self.weight / std for z in (far, near))
        return self.weight * logs, mirror * (at_far - at_near), far * at_far - near * at_near
