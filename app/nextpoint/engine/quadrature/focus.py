"""A Gaussian q that envelops the posterior, so that the GP can model f p / q and integrate it against q.

A stationary GP on a narrow likelihood is unsure of the whole prior, and can align with no correlation. Under q it
is unsure only where there may be mass, in a frame where the posterior is round.
"""

import numpy as np

from nextpoint.engine.quadrature.measure import HALF_WIDTH, NORMAL, NORMAL_REACH, Line, Measure
from nextpoint.engine.quadrature.results import Results
from nextpoint.space.axes import Array

# A result this many nats below the heaviest does not have to lie under the envelope.
NEGLIGIBLE = 16.0
# A result may stand this many nats above the envelope.
SLACK = 1.5
# The shares of the likelihood's curvature that are tried, the tightest first.
TEMPERATURES = 0.5 ** np.arange(14)
# With its ends this many standard deviations away, a uniform parameter is as good as unbounded.
CLEARANCE = 5.0


def focus(prior: Measure, results: Results) -> Measure:
    """Half as curved as the tightest envelope of the results, so that f p / q still falls off."""
    results = results[np.isfinite(results.log_mass)]
    weights = np.exp(-results.drops)
    centre = weights @ results.x / weights.sum()
    curvature = _curvature(results.x - centre, results.log_size, results.drops)
    heavy = results[results.drops < NEGLIGIBLE]
    for temperature in TEMPERATURES:
        envelope = _tempered(prior, centre, temperature * curvature)
        if (envelope.log_peak - envelope.log_density(heavy.x) <= heavy.drops + SLACK).all():
            return _tempered(prior, centre, temperature / 2 * curvature)
    return prior


def _curvature(offsets: Array, log_values: Array, drops: Array) -> Array:
    """Minus the Hessian of a quadratic through the log values, fitted best near the top, less any convex part."""
    dimensions = offsets.shape[1]
    rows, columns = np.triu_indices(dimensions)
    design = np.column_stack([np.ones(len(offsets)), offsets, offsets[:, rows] * offsets[:, columns]])
    weights = 1 / (dimensions + 2 + drops)
    targets = log_values - log_values[drops.argmin()]
    coefficients = np.linalg.lstsq(design * weights[:, None], targets * weights)[0]
    upper = np.zeros((dimensions, dimensions))
    upper[rows, columns] = coefficients[1 + dimensions :]
    values, vectors = np.linalg.eigh(-upper - upper.T)
    # Past this the prior's own curvature would be lost to rounding.
    return vectors * np.clip(values, 0, 1e12) @ vectors.T


def _tempered(prior: Measure, centre: Array, curvature: Array) -> Measure:
    """The prior, moved to `centre` and narrowed by `curvature`. Parameters near their ends lose their correlations."""
    covariance = np.linalg.inv(np.eye(len(centre)) + curvature)
    stds = np.sqrt(np.diag(covariance))
    free = (prior.curvatures > 0) | (np.abs(centre) + CLEARANCE * stds < HALF_WIDTH)
    whitening = np.diag(1 / stds)
    values, vectors = np.linalg.eigh(covariance[np.ix_(free, free)])
    # The symmetric root changes little from round to round, so the last lengthscales remain a good start.
    whitening[np.ix_(free, free)] = vectors / np.sqrt(values) @ vectors.T
    lows = np.maximum((-HALF_WIDTH - centre) / stds, -NORMAL_REACH)
    highs = np.minimum((HALF_WIDTH - centre) / stds, NORMAL_REACH)
    lines = [
        NORMAL if is_free else Line(low, high, max(1 - std**2, 0.0))
        for is_free, low, high, std in zip(free, lows, highs, stds, strict=True)
    ]
    return Measure(lines, centre, whitening)
