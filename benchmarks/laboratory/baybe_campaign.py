"""BayBE at its defaults."""

from typing import ClassVar

import pandas as pd
from baybe import Campaign, active_settings
from baybe.constraints import ContinuousLinearConstraint
from baybe.objectives import ParetoObjective
from baybe.searchspace import SearchSpace
from baybe.targets import NumericalTarget

from benchmarks.laboratory.problems import BATCH, Problem
from benchmarks.race.methods.baybe_campaign import baybe_parameter
from benchmarks.race.problems import Point


class BayBE:
    packages: ClassVar[tuple[str, ...]] = ("baybe", "botorch", "torch")

    def __init__(self, problem: Problem, seed: int) -> None:
        active_settings.random_seed = seed
        parameters = [baybe_parameter(each) for each in problem.parameters]
        names = [each.name for each in parameters]
        whole = [ContinuousLinearConstraint(names, "=", rhs=1.0)] if problem.is_mixture else []
        targets = [NumericalTarget(name, minimize=True) for name in problem.objectives]
        objective = ParetoObjective(targets) if targets[1:] else targets[0].to_objective()
        self._campaign = Campaign(SearchSpace.from_product(parameters, whole), objective)

    def ask(self) -> list[Point]:
        return self._campaign.recommend(BATCH).to_dict("records")

    def tell(self, results: list[tuple[Point, dict[str, float]]]) -> None:
        self._campaign.add_measurements(pd.DataFrame([point | values for point, values in results]))
