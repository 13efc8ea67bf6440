"""Finds the optimum and the median random point of each real problem, which scale its regret.

python -m benchmarks.race.problems.scales
"""

import json
from collections.abc import Callable

import numpy as np
from scipy.optimize import differential_evolution

from benchmarks.race.problems import REAL, SCALES, Parameters, Point, tuning
from benchmarks.race.problems.base import point_at

RANDOM_POINTS, LEADERS, GENERATIONS = 4000, 100, 150


def _search(losses: Callable[[list[Point]], np.ndarray], parameters: Parameters) -> tuple[float, float]:
    def of_columns(columns: np.ndarray) -> np.ndarray:
        return losses([point_at(parameters, row) for row in columns.T])

    rows = np.random.default_rng(0).random((RANDOM_POINTS, len(parameters)))
    values = of_columns(rows.T)
    found = differential_evolution(
        of_columns,
        [(0, 1)] * len(parameters),
        strategy="rand1bin",
        maxiter=GENERATIONS,
        init=rows[np.argsort(values)[:LEADERS]],
        recombination=0.9,
        tol=0,
        rng=0,
        polish=False,
        vectorized=True,
        updating="deferred",
    )
    return found.fun, np.median(values)


def main() -> None:
    scales = {}
    for name, _family, _half, make in REAL:
        instance, rng = make(0), np.random.default_rng(0)
        if instance.true_values:
            found = _search(instance.true_values, instance.parameters)
        else:
            rows = rng.random((200 if instance.optimum is None else RANDOM_POINTS, len(instance.parameters)))
            median = np.median([instance.true_value(point_at(instance.parameters, row)) for row in rows])
            found = tuning.BEST_KNOWN.get(name, instance.optimum), median
        scales[name] = [float(f"{each:.7g}") for each in found]
    SCALES.write_text("{\n" + ",\n".join(f'  "{name}": {json.dumps(each)}' for name, each in scales.items()) + "\n}\n")


if __name__ == "__main__":
    main()
