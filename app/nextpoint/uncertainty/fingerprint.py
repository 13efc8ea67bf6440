"""Knowing the same labelled rows again."""

import hashlib

import numpy as np

from nextpoint_client.offline.data import Predictions, Regression


def fingerprint(data: Predictions) -> str:
    """Equal for the same labelled rows, whatever the order of rows and classes."""
    if isinstance(data, Regression):
        by_row = data.truth - (data.bounds()[0] if data.mean is None else data.mean)
    elif data.kind == "multilabel":
        by_row = data.probabilities[data.truth]
    else:
        by_row = np.concatenate([block.at_truth(block.probabilities) for _, block in data.blocks()])
    # Without the last 29 bits, a copy that went through another format still matches.
    rounded = (np.sort(by_row + 0.0).view(np.int64) + 2**28) >> 29
    return hashlib.sha256(rounded.tobytes()).hexdigest()
