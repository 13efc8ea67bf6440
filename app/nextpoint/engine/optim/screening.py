"""Finding the best rows of a table that is too long to score whole, by the cross-entropy method (Rubinstein 1999)."""

from collections.abc import Callable

import numpy as np

from nextpoint.space.axes import Array

# Each pass scores this many rows, so a table of up to their product is scored whole.
PASSES, ROWS = 4, 3_072
ELITE = 128


def screened(
    table: Array, score: Callable[[Array], tuple[Array, Array]], near: Array, rng: np.random.Generator
) -> Array:
    """The rows that were scored, the best first. `score` gives those of some rows that count, and their values.

    The first pass takes random rows and those nearest to `near`. A later one takes the rows that are most like the best
    so far, by how much likelier they are among those than among all, with each column a normal of its own.
    """
    sample = table[rng.integers(len(table), size=ROWS)]
    mean, variance = sample.mean(axis=0), sample.var(axis=0) + 1e-12
    appeal = table @ (2 * near) - np.einsum("ij,ij->i", table, table)
    appeal[rng.choice(len(table), min(ROWS * 2 // 3, len(table)), replace=False)] = np.inf
    rows, values, unscored = table[:0], np.empty(0), np.arange(len(table))
    for _ in range(PASSES):
        chosen, unscored = np.split(unscored[np.argsort(-appeal[unscored])], [ROWS])
        found, worth = score(table[chosen])
        order = np.argsort(-(values := np.concatenate([values, worth])), kind="stable")
        rows, values = np.vstack([rows, found])[order], values[order]
        if not len(unscored):
            break
        elite = rows[:ELITE] if len(rows) else sample
        # Between these, no column rules a row out, and none rewards a row for lying far out.
        own = np.clip(elite.var(axis=0), variance / 100, variance)
        appeal = table @ (2 * (elite.mean(axis=0) / own - mean / variance))
        appeal -= np.einsum("ij,ij,j->i", table, table, 1 / own - 1 / variance)
    return rows
