"""Hartmann-6 hidden among many parameters."""

from functools import partial

import numpy as np

from benchmarks.race.problems.base import Instance, Problem, floats, vector
from benchmarks.race.problems.synthetic import HARTMANN6, LARGEST_SHIFT

DIMENSIONS = 100


def hidden_hartmann(seed: int, *, rotated: bool) -> Instance:
    """The seed picks the six parameters that matter, or six orthogonal directions that mix all of them."""
    rng = np.random.default_rng([seed, 4])
    if rotated:
        directions = np.linalg.qr(rng.standard_normal((DIMENSIONS, 6)))[0]
    else:
        directions = np.eye(DIMENSIONS)[:, rng.choice(DIMENSIONS, 6, replace=False)]
    centre = 0.5 - rng.uniform(-LARGEST_SHIFT, LARGEST_SHIFT, 6)
    return Instance(
        floats([(0.0, 1.0)] * DIMENSIONS),
        lambda point: HARTMANN6.function(centre + (vector(point, DIMENSIONS) - 0.5) @ directions),
        HARTMANN6.optimum,
    )


HIDDEN = Problem("hartmann6_in_100", "hidden", "holdout", 1e-3, partial(hidden_hartmann, rotated=False))
ROTATED = Problem("hartmann6_rotated_in_100", "hidden", "holdout", 1e-3, partial(hidden_hartmann, rotated=True))
