"""What a problem is. Every problem is minimised."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Point = dict[str, Any]
Parameters = list[dict[str, Any]]
Half = Literal["tune", "holdout"]


class UnavailableError(Exception):
    """A problem's data file is absent."""


@dataclass(frozen=True)
class Instance:
    """One seed's version of a problem."""

    parameters: Parameters
    """The space, as the `parameters` of `POST /v1/experiments`."""
    true_value: Callable[[Point], float]
    optimum: float | None
    """The least true value, where it is known."""
    noise: Callable[[Point, np.random.Generator], float] | None = None
    """Draws the error of one measurement."""

    def evaluate(self, point: Point, rng: np.random.Generator) -> tuple[float, float]:
        """The true value, and the measurement that a method is told."""
        value = float(self.true_value(point))
        return value, value + (float(self.noise(point, rng)) if self.noise else 0.0)


@dataclass(frozen=True)
class Problem:
    name: str
    family: str
    half: Half
    floor: float
    """Regret below this counts as this, so that digits nobody needs cannot decide the race."""
    instance: Callable[[int], Instance]
    """Takes the seed."""
    best_known: float | None = None
    """Stands in for the optimum where that is unknown."""


def floats(bounds: list[tuple[float, float]]) -> Parameters:
    return [
        {"name": f"x{index}", "type": "float", "low": low, "high": high} for index, (low, high) in enumerate(bounds)
    ]


def vector(point: Point, dimensions: int) -> np.ndarray:
    return np.array([point[f"x{index}"] for index in range(dimensions)], dtype=float)
