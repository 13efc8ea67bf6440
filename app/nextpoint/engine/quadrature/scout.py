"""A second GP, on log f, that finds where a likelihood's mass is.

Far from its peak a narrow likelihood is zero for all purposes, but its logarithm still points the way.
"""

import numpy as np

from nextpoint.engine.quadrature.models import Fit, Ranges
from nextpoint.engine.quadrature.process import Data
from nextpoint.engine.quadrature.results import Results
from nextpoint.space.axes import Array

# Depths up to this many nats are never compressed.
LEAST_KNEE = 5.0


class Scout:
    """Models -log(1 + depth / knee), with depth the nats below the greatest log f, so that no abyss rules the fit."""

    def __init__(self, results: Results, design_size: int, fit: Fit) -> None:
        self._top = results.log_size.max()
        finite = np.isfinite(results.log_size)
        depths = self._top - results.log_size
        self._knee = max(float(np.median(depths[finite][:design_size])), LEAST_KNEE)
        depths = np.where(finite, depths, max(depths[finite].max(), self._knee))
        sem = np.exp(np.minimum(results.log_sem - np.where(finite, results.log_size, np.inf), 0))
        self._process = fit(Data(results.x, -np.log1p(depths / self._knee), (sem / (self._knee + depths)) ** 2, None))

    def _unwarped(self, latent: Array) -> Array:
        """log f, from the GP's value."""
        return self._top - self._knee * np.expm1(np.minimum(-latent, 300))

    def hope(self, x: Array) -> Array:
        """log f, one standard deviation above the mean."""
        mean, std = self._process.predict(x)
        return self._unwarped(mean + std)

    def predict(self, x: Array, deviations: float) -> Ranges:
        """Of log f."""
        mean, std, reach = self._process.interval(x, deviations)
        middle = self._unwarped(mean)
        slope = self._knee + self._top - middle
        return middle, slope * std, self._unwarped(mean - reach), self._unwarped(mean + reach)
