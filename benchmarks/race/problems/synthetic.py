"""Test functions with known optima. The seed moves the optimum, so no start is lucky by design."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.race.problems.base import Instance, Point, floats, vector

# As a share of each side. Every classic's optimum is at least this far inside its box.
LARGEST_SHIFT = 0.1


def bbob(function: int, dimensions: int, seed: int) -> Instance:
    """A function of the BBOB suite (Hansen et al. 2009); the seed picks its instance."""
    import cocoex  # type: ignore[import-untyped]

    problem = cocoex.BareProblem("bbob", function, dimensions, seed + 1)
    return Instance(
        floats([(-5.0, 5.0)] * dimensions),
        lambda point: problem(vector(point, dimensions)),
        float(problem.best_value()),
    )


@dataclass(frozen=True)
class Classic:
    """A textbook function whose least value in the box is also its least anywhere."""

    function: Callable[[np.ndarray], float]
    bounds: list[tuple[float, float]]
    optimum: float

    def shifted(self, seed: int, noise_std: float = 0.0) -> Instance:
        sides = np.ptp(self.bounds, axis=1)
        shift = np.random.default_rng([seed, 1]).uniform(-LARGEST_SHIFT, LARGEST_SHIFT, len(sides)) * sides
        return Instance(
            floats(self.bounds),
            lambda point: self.function(vector(point, len(sides)) - shift),
            self.optimum,
            (lambda _, rng: rng.normal(0, noise_std)) if noise_std else None,
        )


def branin(x: np.ndarray) -> float:
    valley = x[1] - 5.1 / (4 * np.pi**2) * x[0] ** 2 + 5 / np.pi * x[0] - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10)


def _four_wells(x: np.ndarray, steepness: list[list[float]], centres: list[list[int]]) -> float:
    distances = (np.array(steepness) * (x - 1e-4 * np.array(centres)) ** 2).sum(axis=1)
    return float(-np.array([1.0, 1.2, 3.0, 3.2]) @ np.exp(-distances))


def hartmann3(x: np.ndarray) -> float:
    return _four_wells(
        x,
        [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
    )


def hartmann6(x: np.ndarray) -> float:
    return _four_wells(
        x,
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ],
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ],
    )


def rosenbrock(x: np.ndarray) -> float:
    return float((100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())


def styblinski_tang(x: np.ndarray) -> float:
    return float((x**4 - 16 * x**2 + 5 * x).sum() / 2)


BRANIN = Classic(branin, [(-5.0, 10.0), (0.0, 15.0)], 5 / (4 * np.pi))
HARTMANN3 = Classic(hartmann3, [(0.0, 1.0)] * 3, -3.8627798)
HARTMANN6 = Classic(hartmann6, [(0.0, 1.0)] * 6, -3.3223680)
ROSENBROCK4 = Classic(rosenbrock, [(-2.048, 2.048)] * 4, 0.0)


def styblinski_tang_in(dimensions: int) -> Classic:
    return Classic(styblinski_tang, [(-5.0, 5.0)] * dimensions, -39.1661657 * dimensions)


def mixed_bowls(seed: int) -> Instance:
    """Three floats, an integer and two categories. Each category adds a cost and moves the floats' optimum."""
    rng = np.random.default_rng([seed, 2])
    levels = {"first": list("abcd"), "second": list("abc")}
    centre, best_count = rng.uniform(0.25, 0.75, 3), int(rng.integers(2, 12))
    costs = {name: 0.3 * rng.permutation(len(values)) for name, values in levels.items()}
    moves = {name: rng.uniform(-0.1, 0.1, (len(values), 3)) for name, values in levels.items()}

    def value(point: Point) -> float:
        chosen = {name: values.index(point[name]) for name, values in levels.items()}
        offset = vector(point, 3) - centre - sum(moves[name][level] for name, level in chosen.items())
        bowl = 6 * offset**2 + 0.15 * (1 - np.cos(6 * np.pi * offset))
        cost = sum(costs[name][level] for name, level in chosen.items())
        return float(bowl.sum() + cost + np.log(point["count"] / best_count) ** 2)

    parameters = [
        *floats([(0.0, 1.0)] * 3),
        {"name": "count", "type": "int", "low": 1, "high": 12},
        *({"name": name, "type": "categorical", "values": values} for name, values in levels.items()),
    ]
    return Instance(parameters, value, 0.0)


def categorical_chain(seed: int) -> Instance:
    """Six categories of five values, each with its own effect and one shared with its neighbour."""
    rng = np.random.default_rng([seed, 3])
    length, values = 6, list("abcde")
    levels = np.indices([len(values)] * length)
    table: Any = sum(rng.normal(size=len(values))[level] for level in levels) + sum(
        rng.normal(0, 0.5, (len(values), len(values)))[levels[index], levels[index + 1]] for index in range(length - 1)
    )
    names = [f"c{index}" for index in range(length)]
    return Instance(
        [{"name": name, "type": "categorical", "values": values} for name in names],
        lambda point: table[tuple(values.index(point[name]) for name in names)],
        float(table.min()),
    )
