"""Slice sampling, one coordinate at a time, with stepping out and shrinkage (Neal 2003)."""

from collections.abc import Callable
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from nextpoint.space.axes import Array

# The first bracket's width, which suits logarithms of hyperparameters, and the most that it may grow to, in widths.
WIDTH = 2.0
MOST_WIDTHS = 4
# A bracket that has shrunk to this has met a density that rounding makes ragged, and the coordinate stays.
NARROWEST = 1e-9


class Target(NamedTuple):
    log_density: Callable[[Array], float]
    low: Array
    high: Array
    """A coordinate whose bounds are equal is held."""


def chain(target: Target, start: Array, draws: int, updates: int, rng: np.random.Generator) -> Array:
    """`draws x coordinates`, with this many single-coordinate updates before each draw."""
    state = np.clip(start, target.low, target.high)
    density = target.log_density(state)
    order = cycle(rng.permutation(np.flatnonzero(target.low < target.high)).tolist())
    found = []
    for _ in range(draws):
        for index in islice(order, updates):
            state, density = _updated(target, state, density, index, rng)
        found.append(state)
    return np.array(found)


def _updated(target: Target, state: Array, density: float, index: int, rng: np.random.Generator) -> tuple[Array, float]:
    def moved(value: float) -> tuple[Array, float]:
        trial = state.copy()
        trial[index] = value
        return trial, target.log_density(trial) if target.low[index] <= value <= target.high[index] else -np.inf

    height = density - rng.exponential()
    left = state[index] - WIDTH * rng.random()
    right = left + WIDTH
    # The steps are shared between the two ends at random, which keeps the chain reversible.
    leftward = int(rng.integers(MOST_WIDTHS))
    for _ in range(leftward):
        if moved(left)[1] <= height:
            break
        left -= WIDTH
    for _ in range(MOST_WIDTHS - 1 - leftward):
        if moved(right)[1] <= height:
            break
        right += WIDTH
    while right - left > NARROWEST:
        value = rng.uniform(left, right)
        trial, trial_density = moved(value)
        if trial_density > height:
            return trial, trial_density
        left, right = (value, right) if value < state[index] else (left, value)
    return state, density
