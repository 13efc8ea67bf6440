"""Acquisitions that ask how one more result would move the belief at the representer rows."""

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction
from botorch.models.model import Model
from botorch.utils.sampling import draw_sobol_normal_samples
from botorch.utils.transforms import t_batch_mode_transform
from scipy.special import entr, softmax
from torch import Tensor

from nextpoint.engine.models.posteriors import joint, moments, noise_variance, spectrum
from nextpoint.space.axes import Array

# Under this, an acquisition is rounding or sampling error.
LEAST = 1e-12


def _normal_grid(reach: float, count: int) -> tuple[Array, Array]:
    """Nodes and weights for a standard normal. The integrands have kinks, where Gauss-Hermite nodes do worse."""
    nodes = np.linspace(-reach, reach, count)
    return nodes, softmax(-0.5 * nodes**2)


class _Lookahead(AcquisitionFunction):
    """The logarithm of `gains`. It has no gradient."""

    _log = True

    def __init__(self, model: Model, rows: Array) -> None:
        super().__init__(model)
        self.rows, self.mean, self.noise = rows, moments(model, rows)[0], noise_variance(model, rows[:1]).item()

    def gains(self, mean: Array, own_shift: Array, shifts: Array) -> Array:
        """For a result one standard deviation above its mean, the shifts are the moves of the posterior mean.

        `own_shift` is that at each candidate, and `shifts` is `candidates x representers`.
        """
        raise NotImplementedError

    @t_batch_mode_transform(expected_q=1)
    @torch.no_grad()
    def forward(self, X: Tensor) -> Tensor:
        x = X.reshape(-1, X.shape[-1])
        mean, covariance = (
            each[: len(x)].numpy() for each in joint(self.model, torch.cat([x, x.new_tensor(self.rows)]))
        )
        variance = np.maximum(covariance.diagonal(), 0)
        std = np.sqrt(variance + self.noise)
        gains = self.gains(mean, variance / std, covariance[:, len(x) :] / std[:, None])
        return X.new_tensor(np.log(np.maximum(gains, 0) + LEAST)).view(X.shape[:-2])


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


class _Sampled(_Lookahead):
    """Holds one set of function draws for all candidates, so that they differ by their merit and not by their luck."""

    DRAWS: int

    def __init__(self, model: Model, rows: Array) -> None:
        super().__init__(model, rows)
        _, stds, directions = spectrum(model, rows)
        normals = draw_sobol_normal_samples(len(rows) + 1, self.DRAWS, dtype=torch.float64).numpy()
        # Sobol's first coordinates are its most even, so they go to the largest components.
        self.unrelated, self.normals = normals[:, 0], normals[:, :0:-1]
        self.draws = self.mean - self.mean.max() + self.normals @ (directions * stds).T
        self._whitener = directions / np.where(stds > 1e-6 * stds.max(), stds, np.inf)

    def loadings(self, shifts: Array) -> tuple[Array, Array]:
        """Each candidate's standardised result as weights on `normals`, and the variance that they leave."""
        loadings = shifts @ self._whitener
        return loadings, np.maximum(1 - (loadings**2).sum(axis=1), LEAST)


class EntropySearch(_Sampled):
    """The expected drop in the entropy of which representer is best (Hennig and Schuler 2012).

    The draws are conditioned on each outcome by Matheron's rule.
    """

    DRAWS = 512
    OUTCOMES, WEIGHTS = _normal_grid(3.3, 13)
    # Candidates at a time, so that their draws stay in the processor's cache.
    CHUNK = 4

    def gains(self, mean: Array, own_shift: Array, shifts: Array) -> Array:
        return np.concatenate([self._gains(shifts[at : at + self.CHUNK]) for at in range(0, len(shifts), self.CHUNK)])

    def _gains(self, shifts: Array) -> Array:
        loadings, rest = self.loadings(shifts)
        results = loadings @ self.normals.T + np.sqrt(rest)[:, None] * self.unrelated
        surprises = (self.OUTCOMES[:, None] - results[:, None]).astype(np.float32)
        # `representers x candidates x outcomes x draws`
        conditioned = shifts.T.astype(np.float32, order="C")[..., None, None] * surprises
        conditioned += self.draws.T.astype(np.float32, order="C")[:, None, None]
        wins = (conditioned == conditioned.max(axis=0)).sum(axis=-1, dtype=np.int16)
        chances = wins / wins.sum(axis=0)
        # The entropy before is that of the outcomes' average, so that the same sampling error is in both terms.
        return entr(chances @ self.WEIGHTS).sum(axis=0) - entr(chances).sum(axis=0) @ self.WEIGHTS


class PredictiveEntropySearch(_Sampled):
    """The expected drop in a result's entropy on learning which representer is best (Hernandez-Lobato et al. 2014).

    Given the best, the result is taken as the normal with the moments of the draws that have that best. BoTorch's
    version conditions only on the candidate being no better than the optimum, and finds half of the information.
    """

    DRAWS = 4_096
    # Representers that are best in fewer draws than this are lumped together.
    FEWEST = 32

    def __init__(self, model: Model, rows: Array) -> None:
        super().__init__(model, rows)
        winners = self.draws.argmax(axis=1)
        winners[np.bincount(winners)[winners] < self.FEWEST] = -1
        groups = [group for each in np.unique(winners) if len(group := self.normals[winners == each]) > 1]
        self._chances = np.array([len(group) for group in groups]) / self.DRAWS
        self._covariances = np.array([np.atleast_2d(np.cov(group.T)) for group in groups])

    def gains(self, mean: Array, own_shift: Array, shifts: Array) -> Array:
        loadings, rest = self.loadings(shifts)
        variances = (loadings @ self._covariances * loadings).sum(axis=-1) + rest
        return -0.5 * self._chances @ np.log(variances)
