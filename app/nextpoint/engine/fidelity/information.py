"""What a result at any fidelity says about the optimum at the target."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr

from nextpoint.engine.fidelity.scale import Scale
from nextpoint.engine.scores import LOG_ROOT_TAU
from nextpoint.engine.structured.process import StructuredGP, differenced
from nextpoint.engine.toolbox.representers import draws
from nextpoint.space.axes import Array

DRAWS, PEAKS = 256, 16


class Information:
    """The logarithm of GIBBON's lower bound (Moss et al. 2021) on a result's information about the greatest value.

    For a greatest value g standard deviations above the target's mean at a point, and a result whose correlation with
    that point's target value is c, the bound is -log(1 - c^2 r (g + r)) / 2, with r = pdf(g) / cdf(g).
    """

    differentiable = True

    def __init__(self, gp: StructuredGP, scale: Scale, noise: Callable[[Array], Array], peaks: Array) -> None:
        """`peaks` are draws of the greatest latent value at the target."""
        self._gp, self._scale, self._noise, self._peaks = gp, scale, noise, peaks

    def values(self, x: Array) -> Array:
        gp = self._gp
        here, target = gp.at(x), gp.at(self._scale.at_target(x))
        variance = gp.variance(target)
        shared = gp.paired(here, target) ** 2 / (variance * (gp.variance(here) + self._noise(x)))
        gaps = np.maximum((self._peaks[:, None] - target.mean) / np.sqrt(variance), -8)
        log_ratio = -0.5 * gaps**2 - LOG_ROOT_TAU - log_ndtr(gaps)
        log_share = np.log(np.clip(shared, 1e-300, 1)) + log_ratio + np.log(gaps + np.exp(log_ratio))
        share = np.clip(np.exp(log_share), 1e-12, 1 - 1e-9)
        logs = log_share + np.log(-0.5 * np.log1p(-share) / share)
        return np.logaddexp.reduce(logs, axis=0) - math.log(len(self._peaks))

    def values_and_gradients(self, x: Array) -> tuple[Array, Array]:
        return differenced(self.values, x, self._gp.prior.smooth)


def peaks(gp: StructuredGP, rows: Array, rng: np.random.Generator) -> Array:
    """Evenly spaced quantiles of the greatest value among these rows."""
    return np.quantile(draws(gp, rows, DRAWS, rng).max(axis=1), (np.arange(PEAKS) + 0.5) / PEAKS)
