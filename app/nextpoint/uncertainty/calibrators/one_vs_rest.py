"""A binary method on each class in turn, with rows then renormalised (Zadrozny and Elkan 2002)."""

from collections.abc import Callable, Iterator

import numpy as np

from nextpoint.uncertainty.data import Classification, two_columns


def problems(data: Classification) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A probability and whether the class came true, for each class; of two classes, for the second only."""
    for place in [1] if len(data.classes) == 2 else range(len(data.classes)):
        yield data.probabilities[:, place], data.truth == place


def combine(data: Classification, calibrate: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
    """`calibrate` takes the index of a problem and its probabilities."""
    if len(data.classes) == 2:
        return two_columns(calibrate(0, data.probabilities[:, 1]))
    outputs = np.empty_like(data.values)
    for place, column in enumerate(data.probabilities.T):
        outputs[:, place] = calibrate(place, column)
    # Where every class is mapped to 0, nothing speaks for one over another.
    outputs[~outputs.any(axis=1)] = 1
    outputs /= outputs.sum(axis=1, keepdims=True)
    return outputs
