"""Label smoothing after training: (1 - e) p + e / C."""

import numpy as np

from nextpoint.spec.predictions.calibrators import CalibratorSettings, Parameters
from nextpoint_client.offline.data import SMALLEST_PROBABILITY, Classification


def fit(data: Classification, settings: CalibratorSettings) -> Parameters:
    from scipy.optimize import brentq  # Slow to import.

    if settings.smoothing is not None:
        return {"smoothing": settings.smoothing}
    truth = np.maximum(data.at_truth(data.probabilities), SMALLEST_PROBABILITY)
    towards_uniform = 1 / len(data.classes) - truth

    def slope(smoothing: float) -> float:
        """Of the log loss, which is convex."""
        return float(-(towards_uniform / (truth + smoothing * towards_uniform)).mean())

    if slope(0) >= 0:
        return {"smoothing": 0.0}
    return {"smoothing": 1.0 if slope(1) <= 0 else brentq(slope, 0, 1)}
