"""Simulated models whose true calibration is known."""

import numpy as np
from scipy.special import softmax

from nextpoint_client.offline.data import Classification, Regression, two_columns


def classifier(rows, classes=4, temperature=1.0, seed=0, **fields):
    """Calibrated once its logits are divided by `temperature`."""
    random = np.random.default_rng(seed)
    logits = 1.5 * random.normal(size=(rows, classes))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    return multiclass(softmax(logits * temperature, axis=1), labels, **fields)


def multiclass(probabilities, labels=None, **fields):
    values = np.array(probabilities, float)
    names = [str(place) for place in range(values.shape[1])]
    return Classification(values=values, labels=None if labels is None else np.array(labels), classes=names, **fields)


def binary(probabilities, labels):
    return multiclass(two_columns(np.array(probabilities, float)), labels, kind="binary")


def regressor(rows, scale=1.0, seed=0):
    """Its errors are `scale` times as large as it says. Its bounds claim 90%."""
    random = np.random.default_rng(seed)
    mean, std = random.normal(size=rows), random.uniform(0.5, 2, rows)
    labels = mean + scale * std * random.normal(size=rows)
    return Regression(labels=labels, mean=mean, std=std, lower=mean - 1.645 * std, upper=mean + 1.645 * std)


def tagger(rows, classes=5, seed=0):
    """Calibrated multilabel probabilities. Every row has a label."""
    random = np.random.default_rng(seed)
    probabilities = random.beta(0.6, 1, (3 * rows, classes))
    labels = random.random(probabilities.shape) < probabilities
    kept = np.flatnonzero(labels.any(axis=1))[:rows]
    return multiclass(probabilities[kept], labels[kept], kind="multilabel")
