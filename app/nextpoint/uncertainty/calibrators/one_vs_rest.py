"""A binary method on each class in turn (Zadrozny and Elkan 2002)."""

from collections.abc import Iterator

import numpy as np

from nextpoint_client.offline.data import Classification


def problems(data: Classification) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A probability and whether the class came true, for each class; of two classes, for the second only."""
    for place in [1] if len(data.classes) == 2 else range(len(data.classes)):
        yield data.probabilities[:, place], data.truth == place
