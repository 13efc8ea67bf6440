"""Sparse axis-aligned subspace priors (Eriksson and Jankowiak 2021), on the fast path.

Each inverse squared lengthscale is half-Cauchy with one small scale, tau, so a parameter is taken to have no effect
until the results insist.
"""

from copy import copy

import numpy as np
from scipy.special import logsumexp

from nextpoint.engine.ascent import ascend
from nextpoint.engine.hyperparameters import LENGTHSCALES, Density
from nextpoint.engine.kernels import Kernel
from nextpoint.engine.toolbox.learning import Learner, flattened
from nextpoint.space.axes import Array

# One peak is kept for each. Tau cannot be optimised with the rest: it would fall to zero.
TAUS = (0.1, 0.03, 0.01)
# Sampling integrates tau out on this grid, under a half-Cauchy prior of this scale.
TAU_GRID, TAU_SCALE = np.geomspace(1e-4, 10, 100), 0.1
STEPS = 20


def log_half_cauchy(log_ratio: Array) -> Array:
    """The log density of a half-Cauchy variable's logarithm, less that of its scale.

    The peak of the variable's own density is at zero, where it would shut out parameters on too little evidence.
    """
    return np.log(2 / np.pi) - np.logaddexp(log_ratio, -log_ratio)


class Saas(Learner):
    def __init__(self, density: Density, kernel: Kernel) -> None:
        density = copy(density)
        density.priors = flattened(density.priors, LENGTHSCALES)
        super().__init__(density, kernel)

    def modes(self, warm: Array | None) -> Array:
        """A lengthscale that has grown long has no gradient left to bring it back, so a cold start always competes."""
        prior = self.density.priors
        found = []
        for index, tau in enumerate(TAUS):
            cold = prior.centre.copy()
            cold[LENGTHSCALES] = -0.5 * np.log(tau)
            starts = [cold] if warm is None else [cold, warm[index % len(warm)]]
            reached, values = self._climbed(np.clip(starts, prior.low, prior.high), tau)
            found.append(reached[values.argmax()])
        return np.array(found)

    def _climbed(self, starts: Array, tau: float) -> tuple[Array, Array]:
        def function(batch: Array) -> tuple[Array, Array]:
            values, gradients = zip(*(self.at_tau(logs, tau) for logs in batch), strict=True)
            return np.array(values), np.array(gradients)

        prior = self.density.priors
        return ascend(function, starts, prior.low, prior.high, steps=STEPS, stride=1.0, tolerance=0.01)

    def at_tau(self, logs: Array, tau: float) -> tuple[float, Array]:
        """The log posterior and its gradient."""
        value, gradient = self.density(self.kernel, logs)
        log_ratio = -2 * logs[LENGTHSCALES] - np.log(tau)
        gradient[LENGTHSCALES] += 2 * np.tanh(log_ratio)
        return value + float(log_half_cauchy(log_ratio).sum()), gradient

    def log_posterior(self, packed: Array) -> float:
        given_tau = log_half_cauchy(-2 * packed[LENGTHSCALES] - np.log(TAU_GRID)[:, None]).sum(axis=1)
        return super().log_posterior(packed) + float(
            logsumexp(given_tau + log_half_cauchy(np.log(TAU_GRID / TAU_SCALE)))
        )
