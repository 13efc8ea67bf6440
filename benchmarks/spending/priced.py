"""Problems whose evaluations have a cost. All are minimised."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.race.problems import Parameters, Point, tables
from benchmarks.race.problems.base import floats, vector
from benchmarks.race.problems.synthetic import HARTMANN6
from benchmarks.spending import svm_table


@dataclass(frozen=True)
class Priced:
    parameters: Parameters
    """Without the fidelity."""
    evaluate: Callable[[Point], tuple[float, float]]
    """The value and the cost."""
    optimum: float
    evaluations: int
    """The default's budget."""
    fidelity: dict | None = None
    """Its parameter."""
    rungs: tuple[float, ...] = ()
    """Hyperband's fidelities, a factor of 3 apart. The last is the target."""
    floor: float = 0.0
    """Regret below this counts as this, as in the race."""

    def at_target(self, point: Point) -> Point:
        return point | {self.fidelity["name"]: self.rungs[-1]} if self.fidelity else point

    def regret(self, point: Point) -> float:
        return max(self.evaluate(self.at_target(point))[0] - self.optimum, self.floor)


def augmented_hartmann() -> Priced:
    """Hartmann-6 with its first well shallower at a low fidelity s, at a cost of 0.01 + s (Wu et al. 2019)."""
    steepness, centre = np.array([10, 3, 17, 3.5, 1.7, 8]), 1e-4 * np.array([1312, 1696, 5569, 124, 8283, 5886])

    def evaluate(point: Point) -> tuple[float, float]:
        x = vector(point, 6)
        return HARTMANN6.function(x) + 0.1 * (1 - point["s"]) * np.exp(-steepness @ (x - centre) ** 2), 0.01 + point[
            "s"
        ]

    fidelity = {"name": "s", "type": "float", "low": 0, "high": 1}
    rungs = tuple(3.0**power for power in range(-4, 1))
    return Priced(floats(HARTMANN6.bounds), evaluate, HARTMANN6.optimum, 60, fidelity, rungs, floor=1e-3)


def svm_digits() -> Priced:
    """The share of held-out digits that an SVM gets wrong, at a cost of the CPU seconds to train and test it."""
    table, grid, rows = json.loads(svm_table.TABLE.read_text()), svm_table.GRID, svm_table.ROWS
    results = zip(np.divide(table["mistakes"], table["held_out"]), np.divide(table["milliseconds"], 1000), strict=True)
    found = dict(zip(itertools.product(grid, grid, rows), results, strict=True))
    return Priced(
        [{"name": name, "type": "ordinal", "values": grid} for name in ("C", "gamma")],
        lambda point: found[point["C"], point["gamma"], point["rows"]],
        min(found[c, gamma, rows[-1]][0] for c in grid for gamma in grid),
        30,
        {"name": "rows", "type": "ordinal", "values": rows},
        tuple(rows[::2]),
    )


def lda_on_grid() -> Priced:
    """Perplexity of online LDA, at a cost of its run time in hours (Snoek et al. 2012)."""
    rows = np.array(tables.read_rows("lda_on_grid.csv"), dtype=float)
    found = {tuple(row[:3]): (row[3], row[4] / 3600) for row in rows}
    plain = tables.lda_on_grid(0)
    return Priced(
        plain.parameters, lambda point: found[point["kappa"], point["tau"], point["minibatch"]], rows[:, 3].min(), 30
    )
