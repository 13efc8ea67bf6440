"""A GP on inducing points, in the FITC approximation (Snelson and Ghahramani 2006). It costs O(results x points^2).

FITC, unlike the variational bound, reproduces a noise-free result at an inducing point, and the best results are such
points. Its posterior is that of an exact GP which has seen only the inducing points, with correlated noise. So it is
built as a `GP`, and everything after the one pass over the results is on the fast path.
"""

import math

import numpy as np
import torch
from scipy.linalg import lapack, solve_triangular

from nextpoint.engine.fitting import exact_gp
from nextpoint.engine.gp import GP
from nextpoint.engine.hyperparameters import LENGTHSCALES
from nextpoint.engine.kernels import Kernel, correlation
from nextpoint.engine.likelihood import cholesky
from nextpoint.engine.scores import Acquisition
from nextpoint.engine.toolbox.exact import exact_path
from nextpoint.engine.toolbox.regression import Regression
from nextpoint.engine.toolbox.representers import draws
from nextpoint.engine.toolbox.surrogate import Member
from nextpoint.space.axes import Array

# The number of inducing points falls through this range as results grow, to hold results x points^2 near WORK.
INDUCING = (256, 1_024)
WORK = 5e9
# The best and the latest results become inducing points unless others all but determine them. Without the latest,
# the model would stay unsure of a point that has just been tried, and suggest it again.
BEST, LATEST, FAVOUR = 128, 64, 1e4
# As shares of the outputscale: the unexplained variance that needs no further point, and the least noise.
NEGLIGIBLE = 1e-4
JITTER = 1e-8
CHUNK = 1_024


def sparse_member(x: Array, y: Array, noise: Array, kernel: Kernel, logs: Array, device: str = "cpu") -> Member:
    chosen = inducing(x, y, kernel, np.exp(logs[LENGTHSCALES]))
    subset = exact_gp(x[chosen], y[chosen], noise[chosen], kernel, logs)
    prior = correlation(kernel, subset.x, subset.x, subset.lengthscales) + JITTER * np.eye(len(chosen))
    root = cholesky(prior.copy())
    features = _features(subset, root, x, device)
    unexplained = subset.outputscale - torch.linalg.vector_norm(features, dim=1).numpy(force=True) ** 2
    regression = Regression(features, y, noise + np.maximum(unexplained, JITTER * subset.outputscale), subset.mean)

    gram = regression.gram.numpy(force=True)
    # The ridge keeps the noise finite in directions that no result informs.
    gram_root = cholesky(gram + (1e-6 + 1e-14 * gram.trace()) * np.eye(len(chosen)))
    noise_root = solve_triangular(gram_root, root.T, lower=True).T
    seen = noise_root @ solve_triangular(gram_root, regression.pull.numpy(force=True), lower=True)
    correlated_noise = noise_root @ noise_root.T
    gp = GP(
        subset.x,
        subset.mean + math.sqrt(subset.outputscale) * seen,
        kernel=kernel,
        lengthscales=subset.lengthscales,
        outputscale=subset.outputscale,
        noise=subset.outputscale * correlated_noise.diagonal(),
        mean=subset.mean,
        whitener=lapack.dtrtri(cholesky(prior + correlated_noise), lower=True)[0],
    )
    return Member(gp, regression, float(np.median(noise)), _path)


def inducing(x: Array, y: Array, kernel: Kernel, lengthscales: Array) -> np.ndarray:
    """Row numbers, each the most uncertain given those before it, by a weighted pivoted Cholesky factorisation."""
    most = int(np.clip(math.sqrt(WORK / len(x)), *INDUCING))
    favoured = np.union1d(np.argsort(-y, kind="stable")[:BEST], np.arange(len(x))[-LATEST:])
    pool = np.union1d(favoured, np.linspace(0, len(x) - 1, 3 * most // 2).astype(int))
    weights = np.where(np.isin(pool, favoured), math.sqrt(FAVOUR), 1)
    # The first pivot among equals is the best result, which is then never left out.
    weights[y[pool].argmax()] *= 2
    weighted = correlation(kernel, x[pool], x[pool], lengthscales) * weights * weights[:, None]
    _, pivots, rank, _ = lapack.dpstrf(weighted.T, tol=NEGLIGIBLE, lower=True, overwrite_a=True)
    return pool[pivots[: min(rank, most)] - 1]


@torch.no_grad()
def _features(subset: GP, root: Array, x: Array, device: str) -> torch.Tensor:
    """`results x inducing points`, such that standard normal weights give the prior through the inducing points."""
    kernel = subset.stock.covar_module.base_kernel.to(device)
    rows, points, factor = (torch.tensor(array, device=device) for array in (x, subset.x, root))
    factor /= math.sqrt(subset.outputscale)
    features = rows.new_empty(len(rows), len(points))
    for chunk, out in zip(rows.split(CHUNK), features.split(CHUNK), strict=True):
        out.copy_(torch.linalg.solve_triangular(factor.T, kernel.forward(chunk, points), upper=True, left=False))
    return features


def _path(gp: GP, rng: np.random.Generator) -> Acquisition:
    """Draws the values at the inducing points, and then an exact GP's path through them."""
    through = GP(
        gp.x,
        draws(gp, gp.x, 1, rng)[0],
        kernel=gp.kernel,
        lengthscales=gp.lengthscales,
        outputscale=gp.outputscale,
        noise=np.full(len(gp.x), JITTER * gp.outputscale),
        mean=gp.mean,
    )
    return exact_path(through, rng)
