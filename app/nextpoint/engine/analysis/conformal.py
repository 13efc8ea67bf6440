"""Online conformal calibration by quantile tracking. docs/choosing.md states what it promises.

Trials are chosen adaptively, so they are not exchangeable and a quantile of past errors would promise nothing.
Instead an interval's reach grows after each miss and shrinks after each hit, by amounts that balance at the level.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from nextpoint.engine.analysis.forecasts import Forecasts
from nextpoint.engine.models.forecast import Forecast
from nextpoint.space.axes import Array
from nextpoint.spec.readings import Prediction
from nextpoint.spec.work import Completed

# In the logarithm of the reach. A longer step corrects sooner, and makes the width wander more.
STEP = 0.2
# Errors count as within this many standard deviations, which bounds the reach.
ERRORS = (1e-3, 1e6)


def normal_reach(level: float) -> float:
    return max(float(-ndtri((1 - level) / 2)), ERRORS[0])


def tracked_reaches(errors: Array, level: float) -> Array:
    """In standard deviations: the reach before each of these errors, and then after the last."""
    reach = math.log(normal_reach(level))
    reaches = [reach]
    for error in np.log(np.clip(np.abs(errors), *ERRORS)).tolist():
        # An error within half a step of the bound is part of a miss. With whole misses only, the bounds of two
        # levels could cross.
        missed = min(max((error - reach) / STEP + 0.5, 0.0), 1.0)
        reach += STEP * (missed - (1 - level))
        reaches.append(reach)
    return np.exp(reaches)


class Correction:
    """Corrects a model's intervals by how its earlier forecasts fared. It changes nothing until one has a result."""

    def __init__(self, completed: Sequence[Completed]) -> None:
        self._completed = completed
        self._stretches: dict[tuple[str, float], float] = {}

    def stretch(self, metric: str, level: float) -> float:
        """The factor on the latent reach of the model's own interval."""
        if (metric, level) not in self._stretches:
            reaches = tracked_reaches(Forecasts.stored(self._completed, metric).errors(), level)
            self._stretches[metric, level] = float(reaches[-1] / reaches[0])
        return self._stretches[metric, level]

    def apply(self, metric: str, forecast: Forecast, level: float) -> list[Prediction]:
        return forecast.predictions(level, self.stretch(metric, level))
