"""Random and grid search, which use no model."""

import math
from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from nextpoint.engine.models.outcome import seeded
from nextpoint.space import Space
from nextpoint.space.axes import Array, Axis, OneHot

# A round looks through at most this many chunks of a grid for points that are untried and keep to the constraints.
CHUNK, MOST_CHUNKS = 512, 1_000


def random_rows(space: Space, index: int) -> Array:
    """Several, since the first may have been tried."""
    return space.sample(16, seeded(space.definition.seed or 0, index))


def grid_rows(space: Space) -> Iterator[Array]:
    """Legal rows of ever finer grids, with 3, 5, 9, ... values of each ordered parameter, until they hold every value.

    So a search that ends early has still covered the space. Each grid repeats the rows of the one before.
    """
    for rows in islice(_chunks(space), MOST_CHUNKS):
        yield from space.within_rules(rows)


def _chunks(space: Space) -> Iterator[Array]:
    for level in count(1):
        levels = [_levels(axis, 2**level + 1) for axis in space.free]
        total = math.prod(map(len, levels))
        # A stride near the golden section visits every row once, and varies all the parameters from the start.
        stride = next(each for each in count(total * 618_034 // 10**6) if math.gcd(each, total) == 1)
        for start in range(0, total, CHUNK):
            numbers = np.array([each * stride % total for each in range(start, min(start + CHUNK, total))], object)
            rows = np.zeros((len(numbers), space.width))
            for axis, blocks in zip(space.free, levels, strict=True):
                rows[:, axis.columns] = blocks[(numbers % len(blocks)).astype(int)]
                numbers = numbers // len(blocks)
            yield space.snapped(rows)
        if total >= space.combinations:
            return


def _levels(axis: Axis, most: int) -> Array:
    if axis.size and (isinstance(axis, OneHot) or axis.size <= most):
        return axis.from_indices(np.arange(axis.size, dtype=float))
    return np.linspace(0, 1, most)[:, None]
