"""A GP's log marginal likelihood with its gradient in closed form (Rasmussen and Williams 2006, section 5.4.1)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from nextpoint.engine.kernels import Kernel, correlation_and_slope, squared_distances
from nextpoint.space.axes import Array


class Evidence(NamedTuple):
    value: float
    """Summed over the observations; GPyTorch divides by their number."""
    mean: float
    by_log_lengthscales: Array
    by_log_outputscale: float
    by_noise: Array
    """By each observation's noise variance."""
    by_y: Array
    """By each observation. The derivative by the mean is minus their sum."""
    by_log_added: Array
    by_tilt: Array | None


def cholesky(covariance: Array) -> Array:
    """The lower factor, in Fortran order, in the symmetric matrix's own memory."""
    factor, failed_at = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed_at or not np.isfinite(factor[-1, -1]):
        raise np.linalg.LinAlgError("the covariance matrix is not positive definite")
    return factor


def log_likelihood(
    x: Array,
    y: Array,
    *,
    kernel: Kernel,
    lengthscales: Array,
    outputscale: float,
    noise: Array,
    mean: float | None,
    tilt: Array | None = None,
    added: tuple[Array, Array] | None = None,
) -> Evidence:
    """`noise` holds a variance for each observation. A `mean` of None takes the most likely constant.

    `tilt` is as in `GP`. `added` holds the variances of further terms, and their covariances at a variance of 1.
    Raises LinAlgError when the covariance is singular.
    """
    count = len(y)
    centred = x - x.mean(axis=0)
    scaled = (centred if tilt is None else centred @ tilt) / lengthscales
    covariance, slope = correlation_and_slope(kernel, squared_distances(scaled, scaled))
    # The factor is of the covariance divided by the outputscale, which saves a pass over the matrix.
    covariance.flat[:: count + 1] = 1 + noise / outputscale
    variances, terms = added or (np.empty(0), np.empty(0))
    terms = terms.reshape(len(variances), count * count)
    if added:
        covariance += (variances / outputscale @ terms).reshape(count, count)
    factor = cholesky(covariance)
    log_determinant = 2 * np.log(factor.diagonal()).sum() + count * math.log(outputscale)
    if mean is None:
        pull = lapack.dpotrs(factor, np.ones(count), lower=True)[0]
        mean = float(pull @ y / pull.sum())
    weights = lapack.dpotrs(factor, y - mean, lower=True)[0] / outputscale
    misfit = float(weights @ (y - mean))

    inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    by_noise = 0.5 * (weights**2 - inverse.diagonal() / outputscale)
    # Only the inverse's lower triangle is filled, so it counts twice against the full outer product.
    pairs = blas.dger(-0.5 * outputscale, weights, weights, a=inverse, overwrite_a=True).T
    pairs.flat[:: count + 1] = -outputscale * by_noise
    by_log_added = variances / -outputscale * (terms @ pairs.ravel())
    pairs *= slope
    pairs.flat[:: count + 1] = 0
    totals = pairs.sum(axis=0) + pairs.sum(axis=1)
    by_scaled = 2 * (pairs @ scaled + pairs.T @ scaled - totals[:, None] * scaled)
    return Evidence(
        value=-0.5 * (misfit + log_determinant + count * math.log(2 * math.pi)),
        mean=mean,
        by_log_lengthscales=-np.einsum("ij,ij->j", scaled, by_scaled),
        by_log_outputscale=0.5 * (misfit - count) - float(by_noise @ noise + by_log_added.sum()),
        by_noise=by_noise,
        by_y=-weights,
        by_log_added=by_log_added,
        by_tilt=None if tilt is None else centred.T @ by_scaled / lengthscales,
    )
