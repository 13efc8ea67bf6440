"""The race's tables as a laboratory would state them. Objectives are named f0, f1, ... and minimised."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import moocore
import numpy as np

from benchmarks.race.problems import PROBLEMS as RACE
from benchmarks.race.problems import Instance, Parameters, Point
from benchmarks.race.problems.tables import olympus

BATCH, BATCHES = 8, 5
# Below this a shortfall counts as none.
FLOOR = 0.01

SEVERAL = {
    "lnp3": (5, {"drug_loading": -1, "encap_efficiency": -1, "particle_diameter": 1}),
    "redoxmers": (4, {"abs_lam_diff": 1, "ered": 1, "gsol": 1}),
}
KINDS = {
    "three objectives": ["lnp3", "redoxmers"],
    "mixtures": ["p3ht", "photo_pce10", "oer_plate"],
    "reaction grids": ["buchwald_a", "direct_arylation", "buchwald_e"],
}
NAMES = [name for names in KINDS.values() for name in names]


@dataclass(frozen=True)
class Problem:
    name: str
    outcomes: list[Instance]

    @property
    def parameters(self) -> Parameters:
        """With descriptors, where the table has them."""
        return self.outcomes[0].informed.get("descriptors", self.outcomes[0].parameters)

    @property
    def is_mixture(self) -> bool:
        """Whether the parameters sum to 1."""
        return self.name in KINDS["mixtures"]

    @property
    def objectives(self) -> list[str]:
        return [f"f{index}" for index in range(len(self.outcomes))]

    def evaluate(self, point: Point) -> dict[str, float]:
        return {name: each.true_value(point) for name, each in zip(self.objectives, self.outcomes, strict=True)}

    def shortfall(self, values: list[list[float]]) -> float:
        """The regret as a share of a random point's median, or the share of the table's hypervolume that is missed."""
        if self.name in SEVERAL:
            reference, whole = _whole_front(self.name)
            return max(1 - moocore.hypervolume(values, ref=reference) / whole, FLOOR)
        raced = RACE[self.name]
        assert raced.best_known is not None
        return max((min(values)[0] - raced.best_known) * FLOOR / raced.floor, FLOOR)


@cache
def problem(name: str) -> Problem:
    if name not in SEVERAL:
        return Problem(name, [RACE[name].instance(0)])
    settings, signs = SEVERAL[name]
    return Problem(name, [olympus(name, settings, *outcome, 0) for outcome in signs.items()])


@cache
def _whole_front(name: str) -> tuple[np.ndarray, float]:
    """Volume is measured from each objective's worst value in the table."""
    table = problem(name)
    grid = product(*([(each["name"], value) for value in each["values"]] for each in table.parameters))
    values = np.array([list(table.evaluate(dict(point)).values()) for point in grid])
    return values.max(axis=0), moocore.hypervolume(values, ref=values.max(axis=0))
