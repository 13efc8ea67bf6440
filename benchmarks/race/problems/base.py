"""What a problem is. Every problem is minimised."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Point = dict[str, Any]
Parameters = list[dict[str, Any]]
Half = Literal["tune", "holdout"]
Suite = Literal["real", "synthetic"]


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
    informed: dict[str, Parameters] = field(default_factory=dict)
    """The same space with what a user may know of it, by that knowledge's name."""
    true_values: Callable[[list[Point]], np.ndarray] | None = None
    """Of many points at once, where that is cheap enough to search for the optimum."""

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
    suite: Suite = "synthetic"


def floats(bounds: list[tuple[float, float]]) -> Parameters:
    return [
        {"name": f"x{index}", "type": "float", "low": low, "high": high} for index, (low, high) in enumerate(bounds)
    ]


def point_at(parameters: Parameters, shares: np.ndarray) -> Point:
    """The point that lies so far along each parameter's own scale."""
    point = {}
    for each, share in zip(parameters, shares.tolist(), strict=True):
        if values := each.get("values"):
            point[each["name"]] = values[min(int(share * len(values)), len(values) - 1)]
            continue
        margin = 0.499 if each["type"] == "int" else 0
        low, high = each["low"] - margin, each["high"] + margin
        value = low * (high / low) ** share if each.get("log") else low + share * (high - low)
        point[each["name"]] = round(value) if margin else min(value, high)
    return point


def guessed(parameters: Parameters, point: Point) -> Parameters:
    return [each | {"guess": point[each["name"]]} if each["name"] in point else each for each in parameters]


def vector(point: Point, dimensions: int) -> np.ndarray:
    return np.array([point[f"x{index}"] for index in range(dimensions)], dtype=float)
