"""A GP on inducing points, in the FITC approximation (Snelson and Ghahramani 2006). It costs O(results x points^2).

FITC, unlike the variational bound, reproduces a noise-free result at an inducing point, and the best results are such
points. Its posterior is that of an exact GP which has seen only the inducing points, with correlated noise. So after
one pass over the results it is a `ClosedFormGP` like any other.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from scipy.linalg import lapack, solve_triangular

from nextpoint.engine.models.closed_forms import cholesky
from nextpoint.engine.models.factor import Prior
from nextpoint.engine.models.gp import ClosedFormGP
from nextpoint.engine.models.noise import RowNoise
from nextpoint.engine.models.results import least, subsample
from nextpoint.space.axes import Array

# The number of inducing points falls through this range as results grow, to hold results x points^2 near WORK.
INDUCING = (256, 1_024)
WORK = 5e9
# The best and the latest results become inducing points unless others all but determine them. Without the latest,
# the model would stay unsure of a point that has just been tried, and suggest it again.
BEST, LATEST, FAVOUR = 128, 64, 1e4
# The unexplained variance that needs no further point, as a share of the first kernel's variance.
NEGLIGIBLE = 1e-4
# As a share of the prior variance.
JITTER = 1e-8
CHUNK = 1_024


class SparseGP(ClosedFormGP):
    _leave_one_out: Callable[[], tuple[Array, Array]]

    def keep_inducing_points(self, device: str) -> None:
        """Replaces the results with observations at the inducing points that carry the same information."""
        x, y, noise = self.train_inputs[0].numpy(), self.train_targets.numpy(), self.noise.noise.numpy(force=True)
        tolerance = NEGLIGIBLE * self.covar_module.kernels[0].outputscale.item()
        chosen = _inducing(Prior(self.mean_module, self.covar_module, x[0]), x, y, tolerance)
        points = x[chosen]
        self.set_results(points, y[chosen], RowNoise.exactly(noise[chosen]))
        self.fit_constant()
        prior = self.factor.prior
        jitter = JITTER * float(prior.variance(points).mean())
        root = cholesky(prior.covariance(points, points) + jitter * np.eye(len(points)))

        # Standard normal weights on these features give the prior through the inducing points.
        factor = torch.tensor(root, device=device)
        features = factor.new_empty(len(x), len(points))
        for start in range(0, len(x), CHUNK):
            cross = factor.new_tensor(prior.covariance(x[start : start + CHUNK], points))
            features[start : start + CHUNK] = torch.linalg.solve_triangular(factor.T, cross, upper=True, left=False)
        noise = noise + np.maximum(prior.variance(x) - features.norm(dim=1).numpy(force=True) ** 2, jitter)
        targets = factor.new_tensor((y - prior.mean.constant - prior.mean.varying(x)[0]) / np.sqrt(noise))
        features /= factor.new_tensor(np.sqrt(noise))[:, None]
        gram, pull = features.T @ features, features.T @ targets

        # The ridge keeps the noise finite in directions that no result informs.
        gram_root = cholesky(gram.numpy(force=True) + (1e-6 + 1e-14 * gram.trace().item()) * np.eye(len(points)))
        noise_root = solve_triangular(gram_root, root.T, lower=True).T
        seen = noise_root @ solve_triangular(gram_root, pull.numpy(force=True), lower=True)
        seen += prior.mean.constant + prior.mean.varying(points)[0]
        self.set_results(points, seen, RowNoise.exactly(np.full(len(points), jitter)), noise_root @ noise_root.T)

        def leave_one_out() -> tuple[Array, Array]:
            precision_root = torch.linalg.cholesky(gram + torch.eye(len(points)).to(gram))
            errors = targets - features @ torch.cholesky_solve(pull[:, None], precision_root)[:, 0]
            whitened = torch.linalg.solve_triangular(precision_root, features.T, upper=False)
            unexplained = (1 - whitened.square_().sum(dim=0)).clamp_min(1e-12).numpy(force=True)
            return y - errors.numpy(force=True) * np.sqrt(noise) / unexplained, noise / unexplained

        self._leave_one_out = leave_one_out

    def leave_one_out(self) -> tuple[Array, Array]:
        """Of every result, and not of the inducing points."""
        return self._leave_one_out()


def _inducing(prior: Prior, x: Array, y: Array, tolerance: float) -> np.ndarray:
    """Row numbers, each the most uncertain given those before it, by a weighted pivoted Cholesky factorisation."""
    most = int(np.clip(math.sqrt(WORK / len(x)), *INDUCING))
    favoured = np.union1d(least(-y, BEST), np.arange(len(x))[-LATEST:])
    pool = subsample(len(x), len(favoured) + 3 * most // 2, favoured)
    weights = np.where(np.isin(pool, favoured), math.sqrt(FAVOUR), 1)
    # The first pivot among equals is the best result, which is then never left out.
    weights[y[pool].argmax()] *= 2
    weighted = prior.covariance(x[pool], x[pool]) * weights * weights[:, None]
    _, pivots, rank, _ = lapack.dpstrf(weighted.T, tol=tolerance, lower=True, overwrite_a=True)
    return pool[pivots[: min(rank, most)] - 1]
