"""BoTorch's test problems. Objectives are named f0, f1, ... and minimised; constraints c0, c1, ... must be >= 0."""

from dataclasses import dataclass

import moocore
import numpy as np
import torch
from botorch.test_functions import multi_objective, synthetic
from botorch.test_functions.base import BaseTestProblem

from benchmarks.race.problems import Parameters, Point

Values = dict[str, float]


@dataclass(frozen=True)
class Problem:
    function: BaseTestProblem
    reference: list[float]
    """Hypervolume is measured from here. With one objective it is how far the best feasible value lies below it."""
    told: bool = False
    """Whether the methods get the reference as thresholds. Optuna has no such setting."""
    shift: float = 0.0
    """Moves DTLZ2's front away from the centre of the cube, where Ax and nextpoint both start."""
    integers: int = 0
    """When set, each parameter takes the integers from 0 to this."""

    @property
    def parameters(self) -> Parameters:
        kind = "int" if self.integers else "float"
        high = self.integers or 1.0
        return [{"name": f"x{index}", "type": kind, "low": 0, "high": high} for index in range(self.function.dim)]

    @property
    def objectives(self) -> list[str]:
        return [f"f{index}" for index in range(len(self.reference))]

    @property
    def constraints(self) -> list[str]:
        return [f"c{index}" for index in range(getattr(self.function, "num_constraints", 0))]

    @property
    def thresholds(self) -> Values:
        return dict(zip(self.objectives, self.reference, strict=True)) if self.told else {}

    def evaluate(self, point: Point) -> Values:
        unit = torch.tensor([[point[each["name"]] / each["high"] for each in self.parameters]], dtype=torch.float64)
        low, high = self.function.bounds
        x = low + (high - low) * unit ** (1 + self.shift)
        values = self.function.evaluate_true(x).flatten().tolist()
        if self.constraints:
            values += self.function.evaluate_slack_true(x).flatten().tolist()
        return dict(zip(self.objectives + self.constraints, values, strict=True))

    def hypervolume(self, values: list[list[float]]) -> float:
        """Of the feasible ones among these rows of objectives and constraints."""
        objectives, slack = np.split(np.array(values), [len(self.reference)], axis=1)
        feasible = objectives[(slack >= 0).all(axis=1)]
        return float(moocore.hypervolume(feasible, ref=self.reference)) if len(feasible) else 0.0


PROBLEMS = {
    "branin_currin": Problem(multi_objective.BraninCurrin(), [18, 6]),
    "dtlz2": Problem(multi_objective.DTLZ2(dim=6), [1.1, 1.1]),
    "branin_currin_thresholds": Problem(multi_objective.BraninCurrin(), [18, 6], told=True),
    "dtlz2_thresholds": Problem(multi_objective.DTLZ2(dim=6), [1.1, 1.1], told=True),
    "dtlz2_shifted": Problem(multi_objective.DTLZ2(dim=6), [1.1, 1.1], shift=0.8),
    "dtlz2_4_objectives": Problem(multi_objective.DTLZ2(dim=6, num_objectives=4), [1.1] * 4, shift=0.8),
    "vehicle_safety": Problem(multi_objective.VehicleSafety(), [1864.72022, 11.81993945, 0.2903999384]),
    "constrained_branin_currin": Problem(multi_objective.ConstrainedBraninCurrin(), [80, 12]),
    "constrained_gramacy": Problem(synthetic.ConstrainedGramacy(), [2]),
    "speed_reducer": Problem(synthetic.SpeedReducer(), [6000]),
}
TIMED = {count: Problem(multi_objective.DTLZ2(7, count), [1.1] * count, shift=0.8, integers=30) for count in (2, 4)}
