"""Acquisitions that ask how one more result would move the belief at the representer rows."""

import numpy as np
import torch
from botorch.utils.sampling import draw_sobol_normal_samples
from scipy.special import entr, softmax

from nextpoint.engine.toolbox.representers import spectrum
from nextpoint.engine.toolbox.surrogate import Surrogate
from nextpoint.space.axes import Array

# Under this, an acquisition is rounding or sampling error.
LEAST = 1e-12


def _normal_grid(reach: float, count: int) -> tuple[Array, Array]:
    """Nodes and weights for a standard normal. The integrands have kinks, where Gauss-Hermite nodes do worse."""
    nodes = np.linspace(-reach, reach, count)
    return nodes, softmax(-0.5 * nodes**2)


class _Lookahead:
    """The logarithm of `gains`."""

    differentiable = False

    def __init__(self, model: Surrogate, rows: Array) -> None:
        self.model, self.rows, self.mean = model, rows, model.moments(rows)[0]

    def gains(self, mean: Array, own_shift: Array, shifts: Array) -> Array:
        """For a result one standard deviation above its mean, the shifts are the moves of the posterior mean.

        `own_shift` is that at each candidate, and `shifts` is `candidates x representers`.
        """
        raise NotImplementedError

    def values(self, x: Array) -> Array:
        mean, variance = self.model.moments(x)
        std = np.sqrt(variance + self.model.noise)
        gains = self.gains(mean, variance / std, self.model.covariance(x, self.rows) / std[:, None])
        return np.log(np.maximum(gains, 0) + LEAST)

    def values_and_gradients(self, x: Array) -> tuple[Array, Array]:
        raise TypeError("this score has no gradient")


class KnowledgeGradient(_Lookahead):
    """The expected rise of the best posterior mean among the representers and the candidate (Scott et al. 2011).

    BoTorch's one-shot form optimises its fantasies' points by gradient, which a discrete or conditional space forbids.
    """

    OUTCOMES, WEIGHTS = _normal_grid(6, 97)

    def gains(self, mean: Array, own_shift: Array, shifts: Array) -> Array:
        after = mean[:, None] + own_shift[:, None] * self.OUTCOMES
        for representer_mean, shift in zip(self.mean, shifts.T, strict=True):
            np.maximum(after, representer_mean + shift[:, None] * self.OUTCOMES, out=after)
        # The mean before is the best of the representers alone: finding a better point counts as a gain too.
        return (after - self.mean.max()) @ self.WEIGHTS


class EntropySearch(_Lookahead):
    """The expected drop in the entropy of which representer is best (Hennig and Schuler 2012).

    One set of function draws is conditioned on each outcome by Matheron's rule, so that candidates differ by their
    merit and not by their luck.
    """

    DRAWS = 512
    OUTCOMES, WEIGHTS = _normal_grid(3.3, 13)
    # Candidates at a time, so that their draws stay in the processor's cache.
    CHUNK = 8

    def __init__(self, model: Surrogate, rows: Array) -> None:
        super().__init__(model, rows)
        stds, directions = spectrum(model, rows)
        normals = draw_sobol_normal_samples(len(rows) + 1, self.DRAWS, dtype=torch.float64).numpy()
        # Sobol's first coordinates are its most even, so they go to the largest components.
        self.unrelated, self.normals = normals[:, 0], normals[:, :0:-1]
        self.whitener = directions / np.where(stds > 1e-6 * stds.max(), stds, np.inf)
        self.draws = self.mean - self.mean.max() + self.normals @ (directions * stds).T

    def gains(self, mean: Array, own_shift: Array, shifts: Array) -> Array:
        return np.concatenate([self._gains(shifts[at : at + self.CHUNK]) for at in range(0, len(shifts), self.CHUNK)])

    def _gains(self, shifts: Array) -> Array:
        loadings = shifts @ self.whitener
        rest = np.sqrt(np.maximum(1 - (loadings**2).sum(axis=1), 0))
        # Each draw's own result at each candidate, standardised; then `candidates x outcomes x draws`.
        drawn = loadings @ self.normals.T + rest[:, None] * self.unrelated
        surprises = (self.OUTCOMES[:, None] - drawn[:, None]).astype(np.float32)
        conditioned = self.draws.T.astype(np.float32)[:, None, None] + (
            shifts.T.astype(np.float32)[..., None, None] * surprises
        )
        wins = np.count_nonzero(conditioned == conditioned.max(axis=0), axis=-1)
        chances = wins / wins.sum(axis=0)
        # The entropy before is that of the outcomes' average, so that the same sampling error is in both terms.
        return entr(chances @ self.WEIGHTS).sum(axis=0) - entr(chances).sum(axis=0) @ self.WEIGHTS
