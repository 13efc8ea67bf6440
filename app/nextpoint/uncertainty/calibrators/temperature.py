"""Temperature scaling (Guo et al. 2017): softmax(logits / T), with the T of least log loss."""

import math

import numpy as np

from nextpoint.spec.predictions.calibrators import CalibratorSettings, Parameters
from nextpoint.uncertainty.classification import log_losses
from nextpoint_client.offline.calibration import temperature
from nextpoint_client.offline.data import Classification

_RANGE = (1e-3, 1e3)
# A first fit on this many rows leaves two or three steps to take on all of them.
_WARM_START_ROWS = 20_000
# Newton's method squares the error, so the step after one this small would be about 1e-8.
_TOLERANCE = 1e-4
# Far more than that last step can change the loss.
_CLEAR_GAIN = 1e-3


def fit(data: Classification, settings: CalibratorSettings) -> Parameters:
    start = 1.0
    if len(data) > 2 * _WARM_START_ROWS:
        start = _best_inverse(data.take(np.arange(0, len(data), len(data) // _WARM_START_ROWS)), start)[0]
    inverse, loss = _best_inverse(data, start)
    fitted = {"temperature": 1 / inverse}
    before = sum(log_losses(block).sum() for _, block in data.blocks()) / len(data)
    if loss > before - _CLEAR_GAIN:
        # The reported loss clips probabilities and the fitted one does not, so the two can disagree.
        after = (log_losses(block.with_probabilities(temperature(fitted, block))).sum() for _, block in data.blocks())
        loss = sum(after) / len(data)
    return dict(fitted) if loss < before else {"temperature": 1.0}


def _best_inverse(data: Classification, inverse: float) -> tuple[float, float]:
    """1 / T, and the loss before the last step. The loss is convex: Newton's method, kept inside a bracket."""
    low, high = _RANGE
    for _ in range(100):
        loss, slope, curvature = _loss_and_derivatives(data, inverse)
        if abs(slope) < 1e-10:
            break
        low, high = (low, inverse) if slope > 0 else (inverse, high)
        step = -slope / max(curvature, 1e-300)
        if not low <= inverse + step <= high:
            step = math.sqrt(low * high) - inverse
        inverse += step
        if abs(step) < _TOLERANCE * inverse:
            break
    return inverse, loss


def _loss_and_derivatives(data: Classification, inverse: float) -> tuple[float, float, float]:
    loss = slope = curvature = 0.0
    for _, block in data.blocks():
        logits = block.logits()
        top = logits.max(axis=1, keepdims=True)
        logits -= top
        weights = np.exp(inverse * logits)
        total = weights.sum(axis=1)
        weights *= logits
        mean = weights.sum(axis=1) / total
        weights *= logits
        truth = block.at_truth(logits).sum()
        loss += float(np.log(total).sum() - inverse * truth)
        slope += float(mean.sum() - truth)
        curvature += float((weights.sum(axis=1) / total - mean**2).sum())
    return loss / len(data), slope / len(data), curvature / len(data)
