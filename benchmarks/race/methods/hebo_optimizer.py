"""HEBO, through its ask-and-tell optimiser."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from hebo.design_space.design_space import DesignSpace
from hebo.optimizers.hebo import HEBO

from benchmarks.race.problems import Parameters, Point


def _config(parameter: dict[str, Any]) -> dict[str, Any]:
    name, kind = parameter["name"], parameter["type"]
    if kind == "categorical":
        return {"name": name, "type": "cat", "categories": parameter["values"]}
    if kind == "ordinal":
        return {"name": name, "type": "int", "lb": 0, "ub": len(parameter["values"]) - 1}
    kinds = {"float": ("num", "pow"), "int": ("int", "pow_int")}[kind]
    return {"name": name, "type": kinds[bool(parameter.get("log"))], "lb": parameter["low"], "ub": parameter["high"]}


class Hebo:
    packages: ClassVar[tuple[str, ...]] = ("HEBO", "pymoo", "gpytorch", "torch")

    def __init__(self, parameters: Parameters, seed: int) -> None:
        np.random.seed(seed)
        torch.manual_seed(seed)
        self._optimizer = HEBO(DesignSpace().parse([_config(each) for each in parameters]), scramble_seed=seed)
        self._ordinals = {each["name"]: each["values"] for each in parameters if each["type"] == "ordinal"}
        self._asked: list[pd.DataFrame] = []

    def ask(self, count: int) -> dict[int, Point]:
        frame, trials = self._optimizer.suggest(count), {}
        for row, point in enumerate(frame.to_dict("records")):
            trials[len(self._asked)] = point | {name: of[int(point[name])] for name, of in self._ordinals.items()}
            self._asked.append(frame.iloc[[row]])
        return trials

    def tell(self, trial: int, value: float) -> None:
        self._optimizer.observe(self._asked[trial], np.array([[value]]))

    def add(self, results: list[tuple[Point, float]]) -> None:
        for point, value in results:
            row = point | {name: of.index(point[name]) for name, of in self._ordinals.items()}
            self._optimizer.observe(pd.DataFrame([row]), np.array([[value]]))
