"""Telling when two points are so close that evaluating both would be waste."""

import numpy as np

from nextpoint.space.axes import KEY_DECIMALS
from nextpoint.space.cube import Space
from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition

# As a share of a continuous parameter's range.
NEAR = 2e-3


def crowded(definition: Definition, points: list[Point], others: list[Point]) -> list[bool]:
    """For each point, whether one of the others differs from it by a hair in continuous values, and in no others."""
    if not (points and others):
        return [False] * len(points)
    space = Space(definition)
    columns = np.ascontiguousarray(space.encode(others).T)
    reach = np.where(space.continuous, NEAR, 10.0**-KEY_DECIMALS)[:, None]
    return [bool((np.abs(columns - row[:, None]) <= reach).all(axis=0).any()) for row in space.encode(points)]
