"""BayBE, through a `Campaign`. It has no logarithmic scales or conditions, so it runs on the tables."""

from typing import Any, ClassVar

import pandas as pd
from baybe import Campaign, active_settings
from baybe.parameters import (
    CategoricalParameter,
    CustomDiscreteParameter,
    NumericalContinuousParameter,
    NumericalDiscreteParameter,
)
from baybe.searchspace import SearchSpace
from baybe.targets import NumericalTarget

from benchmarks.race.problems import Parameters, Point


def baybe_parameter(parameter: dict[str, Any]) -> Any:
    name = parameter["name"]
    if descriptors := parameter.get("descriptors"):
        table = pd.DataFrame(descriptors, index=parameter["values"])
        # BayBE refuses a descriptor that does not vary.
        return CustomDiscreteParameter(name, table.loc[:, table.nunique() > 1])
    if parameter["type"] == "float":
        return NumericalContinuousParameter(name, (parameter["low"], parameter["high"]))
    kind = CategoricalParameter if parameter["type"] == "categorical" else NumericalDiscreteParameter
    return kind(name, parameter["values"])


class BayBE:
    packages: ClassVar[tuple[str, ...]] = ("baybe", "botorch", "torch")

    def __init__(self, parameters: Parameters, seed: int) -> None:
        active_settings.random_seed = seed
        space = SearchSpace.from_product([baybe_parameter(each) for each in parameters])
        self._campaign = Campaign(space, NumericalTarget("loss", minimize=True).to_objective())
        self._asked: list[Point] = []

    def ask(self, count: int) -> dict[int, Point]:
        trials = dict(enumerate(self._campaign.recommend(count).to_dict("records"), len(self._asked)))
        self._asked += trials.values()
        return trials

    def tell(self, trial: int, value: float) -> None:
        self.add([(self._asked[trial], value)])

    def add(self, results: list[tuple[Point, float]]) -> None:
        self._campaign.add_measurements(pd.DataFrame([point | {"loss": value} for point, value in results]))
