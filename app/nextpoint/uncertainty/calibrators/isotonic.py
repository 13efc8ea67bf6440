"""Isotonic regression: the best non-decreasing map, linear between its steps."""

import numpy as np

from nextpoint.spec.predictions.calibrators import CalibratorSettings, Parameters
from nextpoint.uncertainty.calibrators import one_vs_rest
from nextpoint_client.offline.data import Classification


def fit(data: Classification, settings: CalibratorSettings) -> Parameters:
    curves = [_curve(column, outcome) for column, outcome in one_vs_rest.problems(data)]
    return {"inputs": [x.tolist() for x, _ in curves], "outputs": [y.tolist() for _, y in curves]}


def _curve(probability: np.ndarray, outcome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from scipy.optimize import isotonic_regression  # Slow to import.

    # Closer values than this would make a slope overflow.
    x, counts = np.unique(rounded := probability.round(15), return_counts=True)
    hits = np.bincount(np.searchsorted(x, rounded[outcome]), minlength=len(x))
    fitted = isotonic_regression(hits / counts, weights=counts)
    corners = np.union1d(fitted.blocks[:-1], fitted.blocks[1:] - 1)
    return x[corners], fitted.x[corners]
