"""A finite set of rows that stands in for the space wherever the optimum's location is in question."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nextpoint.engine.scores import LogEI, Score, Sum
from nextpoint.engine.search import Effort, Ranking, maximize
from nextpoint.engine.toolbox.surrogate import Process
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
    search: Callable[..., Ranking] = maximize,
) -> Array:
    """The legal rows among `around`, and then rows drawn in proportion to their expected improvement on `best`.

    `model` answers as a `GP` does. `weights` are logarithms of further factors. A small space is taken whole.
    """
    effort = Effort(candidates=max(CANDIDATES, 2 * count), starts=CLIMBS, steps=10, hops=1)
    found = search(Sum(LogEI(model, best), *weights), space, rng, around=around, effort=effort)
    drawn = found.rows[np.argsort(-found.values - rng.gumbel(size=len(found.values)), kind="stable")]
    rows = np.vstack([space.legal(around), found.rows[: 2 * CLIMBS : 2], drawn])
    return np.array(list(dict(zip(space.keys(rows), rows, strict=True)).values())[:count])


def spectrum(process: Process, rows: Array) -> tuple[Array, Array]:
    """The standard deviations and directions of the function's principal components at these rows, the least first."""
    # Near neighbours make the covariance singular, which a Cholesky factor would need jitter for.
    variances, directions = np.linalg.eigh(process.covariance(rows, rows))
    return np.sqrt(np.maximum(variances, 0)), directions


def draws(process: Process, rows: Array, count: int, rng: np.random.Generator) -> Array:
    """`count x rows`: functions drawn from the posterior."""
    stds, directions = spectrum(process, rows)
    return process.moments(rows)[0] + rng.standard_normal((count, len(rows))) @ (directions * stds).T
