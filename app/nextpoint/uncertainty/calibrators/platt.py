"""Platt scaling (Platt 1999): sigmoid(slope * log-odds + intercept)."""

import numpy as np
from scipy.special import logit

from nextpoint.spec.predictions.calibrators import CalibratorSettings, Parameters
from nextpoint.uncertainty.calibrators import one_vs_rest
from nextpoint_client.offline.calibration import log_odds
from nextpoint_client.offline.data import Classification


def fit(data: Classification, settings: CalibratorSettings) -> Parameters:
    lines = [_logistic(log_odds(data, column), outcome) for column, outcome in one_vs_rest.problems(data)]
    slopes, intercepts = np.transpose(lines).tolist()
    return {"slope": slopes, "intercept": intercepts}


def _logistic(x: np.ndarray, outcome: np.ndarray) -> tuple[float, float]:
    """Newton's method with step halving (Lin, Lin and Weng 2007)."""
    positives = int(outcome.sum())
    # Platt's softened targets keep the fit finite when the classes are separable.
    target = np.where(outcome, (positives + 1) / (positives + 2), 1 / (len(x) - positives + 2))
    centre, spread = x.mean(), x.std() if np.ptp(x) > 1e-9 else 1.0
    design = np.array([(x - centre) / spread, np.ones(len(x))])

    def loss_and_probability(line: np.ndarray) -> tuple[float, np.ndarray]:
        z = line @ design
        small = np.exp(-np.abs(z))
        loss = np.log1p(small).sum() + np.maximum(z, 0).sum() - target @ z
        return loss, np.where(z > 0, 1, small) / (1 + small)

    line = np.array([0, logit(target.mean())])
    loss, probability = loss_and_probability(line)
    for _ in range(100):
        gradient = design @ (probability - target)
        hessian = (design * (probability * (1 - probability))) @ design.T
        step = np.linalg.solve(hessian + 1e-9 * np.eye(2), gradient)
        if gradient @ step < 1e-10 * len(x):
            line -= step
            break
        while (trial := loss_and_probability(line - step))[0] > loss:
            step /= 2
        line, (loss, probability) = line - step, trial
    return line[0] / spread, line[1] - line[0] * centre / spread
