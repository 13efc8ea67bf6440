"""Learning a GP's hyperparameters under the engine's own priors. `saas` and `embedding` change the priors."""

import numpy as np

from nextpoint.engine.fitting import most_likely
from nextpoint.engine.hyperparameters import SOFTNESS, Density, Priors
from nextpoint.engine.kernels import Kernel
from nextpoint.engine.toolbox.slice_sampling import Target
from nextpoint.space.axes import Array


class Learner:
    """Takes and gives vectors of logarithms laid out as in `hyperparameters`, whatever it works in itself."""

    def __init__(self, density: Density, kernel: Kernel) -> None:
        self.density, self.kernel = density, kernel

    def modes(self, warm: Array | None) -> Array:
        """A row for each peak to average over. The first sets the warp. `warm` holds the last round's."""
        start = None if warm is None else self.packed(warm[0])
        return self.unpacked(most_likely(self.density, self.kernel, start))[None]

    def target(self, mode: Array) -> Target:
        """The posterior of the packed vector. The warp is held at the mode's, so that all draws share one scale."""
        low, high = (bound.copy() for bound in (self.density.priors.low, self.density.priors.high))
        low[SOFTNESS] = high[SOFTNESS] = mode[SOFTNESS]
        return Target(self.log_posterior, low, high)

    def log_posterior(self, packed: Array) -> float:
        return self.density(self.kernel, packed)[0]

    def packed(self, logs: Array) -> Array:
        return logs

    def unpacked(self, packed: Array) -> Array:
        return packed


def flattened(priors: Priors, where: slice) -> Priors:
    """These priors, saying nothing about some of the coordinates."""
    precision = np.array(priors.precision)
    precision[where], precision[:, where] = 0, 0
    return priors._replace(precision=precision)
