"""Learning where trials fail."""

import numpy as np

from nextpoint.engine.fitting import Results, fit_metric
from nextpoint.engine.scores import LogProbability, Score
from nextpoint.space import Space
from nextpoint.space.axes import Array

# A failure wastes a whole evaluation, so the chance of success counts for more than its face value.
CAUTION = 4.0


class Failures:
    """A GP on success. Failures that come at random look like noise to it, and give the same chance everywhere."""

    def __init__(self, space: Space, succeeded: Array, failed: Array, *, state: object, refit: bool) -> None:
        outcomes = np.repeat([1.0, 0.0], [len(succeeded), len(failed)])
        results = Results(np.vstack([succeeded, failed]), outcomes, np.full(len(outcomes), np.nan))
        self.fit = fit_metric(space, results, warped=False, state=state, refit=refit)

    def penalty(self) -> Score:
        """To add to an acquisition that is a logarithm."""
        threshold = float(self.fit.warp.latent(np.array(0.5)))
        return LogProbability(self.fit.gp, threshold, noise=float(self.fit.gp.noise[0]), weight=CAUTION)

    def chance(self, x: Array) -> Array:
        """The probability of success at each row."""
        return np.exp(self.penalty().values(x) / CAUTION)
