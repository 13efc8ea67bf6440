"""A finite set of rows that stands in for the space wherever the optimum's location is in question."""

from typing import Any

import numpy as np
import torch
from botorch.models.model import Model

from nextpoint.engine.scores import LogEI, Score, Sum
from nextpoint.engine.search import Box, Effort, maximize
from nextpoint.space import Space
from nextpoint.space.axes import Array

CANDIDATES = 1_024
CLIMBS = 8


def representers(
    model: Any,
    best: float,
    space: Space,
    rng: np.random.Generator,
    *,
    around: Array,
    count: int,
    weights: tuple[Score, ...] = (),
    box: Box | None = None,
) -> Array:
    """The legal rows among `around`, and then rows drawn in proportion to their expected improvement on `best`.

    `model` answers as a `GP` does. `weights` are logarithms of further factors. A small space is taken whole.
    """
    effort = Effort(candidates=max(CANDIDATES, 2 * count), starts=CLIMBS, steps=10, hops=1)
    found = maximize(Sum(LogEI(model, best), *weights), space, rng, around=around, effort=effort, box=box)
    drawn = found.rows[np.argsort(-found.values - rng.gumbel(size=len(found.values)), kind="stable")]
    rows = np.vstack([space.legal(around), found.rows[: 2 * CLIMBS : 2], drawn])
    return np.array(list(dict(zip(space.keys(rows), rows, strict=True)).values())[:count])


def joint(model: Model, rows: Array) -> tuple[Array, Array]:
    """The noise-free function's mean at these rows, and a root R of its covariance R R'."""
    with torch.no_grad():
        normal = model.posterior(torch.tensor(rows)).distribution
        mean, covariance = normal.mean.numpy(), normal.covariance_matrix.numpy()
    # Near neighbours make the covariance singular, which a Cholesky factor would need jitter for.
    variances, directions = np.linalg.eigh(covariance)
    return mean, directions * np.sqrt(np.maximum(variances, 0))


def draws(model: Model, rows: Array, count: int, rng: np.random.Generator) -> Array:
    """`count x rows`: functions drawn from the posterior."""
    mean, root = joint(model, rows)
    return mean + rng.standard_normal((count, len(rows))) @ root.T
