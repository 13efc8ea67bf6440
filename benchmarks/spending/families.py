"""Problems that come with a similar, an unrelated and a reversed relative. All are minimised."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.race.problems import Instance, Point, synthetic, tables
from benchmarks.race.problems.base import floats, vector

# As shares of each side: how far a similar function is moved, and how much wider its box is at each end.
SHIFT, WIDER = 0.05, 0.1


@dataclass(frozen=True)
class Family:
    members: Callable[[int], tuple[Instance, Instance, Instance]]
    """From a seed: the problem, a similar one and an unrelated one."""
    evaluations: int
    floor: float
    """Regret below this counts as this, as in the race."""

    def instances(self, seed: int) -> dict[str, Instance]:
        own, similar, unrelated = self.members(seed)
        opposite = replace(similar, true_value=lambda point: -similar.true_value(point))
        return {"own": own, "similar": similar, "unrelated": unrelated, "reversed": opposite}


def shifted(classic: synthetic.Classic, seed: int) -> tuple[Instance, Instance, Instance]:
    """The similar function is moved, has a wider box, and is in other units. The unrelated one is Styblinski-Tang."""
    own, (low, high), rng = classic.shifted(seed), np.array(classic.bounds).T, np.random.default_rng([seed, 3])
    sides, size = high - low, len(low)
    shift, signs = rng.uniform(-SHIFT, SHIFT, size) * sides, rng.choice([-1, 1], size)

    def similar(point: Point) -> float:
        return 30 * own.true_value({f"x{index}": x for index, x in enumerate(vector(point, size) - shift)}) + 100

    def unrelated(point: Point) -> float:
        return synthetic.styblinski_tang(signs * (10 * (vector(point, size) - low) / sides - 5))

    box = floats(list(zip(low - WIDER * sides, high + WIDER * sides, strict=True)))
    return own, Instance(box, similar, None), Instance(own.parameters, unrelated, None)


def arylation(seed: int) -> tuple[Instance, Instance, Instance]:
    """One temperature, and a neighbouring one. The unrelated table is the latter with its reagents' names shuffled."""
    whole, rng = tables.direct_arylation(seed), np.random.default_rng([seed, 3])
    parameters = whole.parameters[:-1]
    here, there = [(105, 90), (120, 105), (90, 105), (105, 120)][seed % 4]
    renamed = {
        each["name"]: dict(zip(each["values"], rng.permutation(each["values"]).tolist(), strict=True))
        for each in parameters
    }

    def at(temperature: int, point: Point) -> float:
        return whole.true_value(point | {"temperature": temperature})

    def shuffled(point: Point) -> float:
        return at(there, {name: renamed[name][value] for name, value in point.items()})

    names, choices = zip(*((each["name"], each["values"]) for each in parameters), strict=True)
    best = min(at(here, dict(zip(names, values, strict=True))) for values in itertools.product(*choices))
    return (
        Instance(parameters, partial(at, here), best),
        Instance(parameters, partial(at, there), None),
        Instance(parameters, shuffled, None),
    )


FAMILIES = {
    "branin": Family(partial(shifted, synthetic.BRANIN), 20, 1e-4),
    "hartmann3": Family(partial(shifted, synthetic.HARTMANN3), 20, 1e-4),
    "hartmann6": Family(partial(shifted, synthetic.HARTMANN6), 30, 1e-3),
    "direct_arylation": Family(arylation, 40, 0.5),
}
