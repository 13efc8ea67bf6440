"""How a Pareto front is measured, for the engine and for replies alike. Less is better."""

import moocore
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# Without a threshold, the reference lies this share of the front's extent beyond its worst value.
MARGIN = 0.1
# The exact hypervolume takes about points^(objectives - 2) steps. Past this many, directions are sampled.
EXACT_STEPS = 1e9
DIRECTIONS = 2**16


def reference_point(losses: Array, thresholds: Array, least_extent: float = 0.0) -> Array:
    """The thresholds, and where one is NaN a value just beyond the part of the front that meets the others."""
    wanted = ~(losses >= thresholds).any(axis=1)
    front = moocore.filter_dominated(losses[wanted] if wanted.any() else losses)
    # A front of one point has no extent of its own.
    extent = np.ptp(front if len(front) > 1 else losses, axis=0)
    beyond = front.max(axis=0) + MARGIN * np.maximum(extent, least_extent)
    return np.where(np.isnan(thresholds), beyond, thresholds)


def hypervolume(losses: Array, reference: Array) -> float:
    inside = losses[(losses < reference).all(axis=1)]
    if not len(inside):
        return 0.0
    front = moocore.filter_dominated(inside)
    if len(front) ** (len(reference) - 2) <= EXACT_STEPS:
        return float(moocore.hypervolume(front, ref=reference))
    # Directions are spread evenly, so they need objectives of one scale.
    extent = reference - front.min(axis=0)
    return float(moocore.hv_approx((front - reference) / extent, ref=0, nsamples=DIRECTIONS) * extent.prod())
