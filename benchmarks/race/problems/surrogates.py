"""Tuning jobs replayed by YAHPO Gym's surrogates of real training runs (Pfisterer et al. 2022)."""

import json
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from benchmarks.race.problems.base import Instance, Parameters, Point, guessed
from benchmarks.race.problems.tables import data_file


@dataclass(frozen=True)
class Job:
    file: str
    tasks: str
    """Their OpenML ids."""
    full_fidelity: Point
    accuracy_column: int
    defaults: Point
    """What somebody who does not tune would run, moved into the ranges."""

    @cached_property
    def _layout(self) -> dict[str, Any]:
        return json.loads(data_file(f"real/{self.file}.json").read_text(encoding="utf-8"))

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(data_file(f"real/{self.file}.onnx"), options)

    @cached_property
    def parameters(self) -> Parameters:
        return [each for each in self._layout["parameters"] if each["name"] not in self.full_fidelity]

    def losses(self, task: str, points: list[Point]) -> np.ndarray:
        """Minus the accuracy of each. A point may name a lower fidelity, and its inactive parameters are ignored."""
        codes, categories = self._layout["codes"], self._layout["x_cat"]
        rows = [self.full_fidelity | {categories[0]: task} | self._without_inactive(point) for point in points]
        inputs = {
            "x_cat": np.array([[codes[name][row[name]] for name in categories] for row in rows], np.int32),
            "x_cont": np.array([[row.get(name, 0) for name in self._layout["x_cont"]] for row in rows], np.float32),
        }
        return -self._session.run(None, inputs)[0][:, self.accuracy_column].astype(float)

    def _without_inactive(self, point: Point) -> Point:
        conditions = [(each["name"], *when) for each in self.parameters for when in each.get("when", {}).items()]
        inactive = {name for name, parent, values in conditions if point[parent] not in values}
        return {name: value for name, value in point.items() if name not in inactive}

    def instance(self, task: str, _seed: int) -> Instance:
        return Instance(
            self.parameters,
            lambda point: self.losses(task, [point])[0],
            None,
            informed={"fair_guess": guessed(self.parameters, self.defaults)},
            true_values=partial(self.losses, task),
        )


NETWORKS = Job(
    "lcbench",
    "126025 126026 146212 167104 167149 167152 167161 167185 167200 168329 168330 168331 168910 189354 189866 189908",
    {"epoch": 52},
    1,
    # The customary settings of SGD on a small network, since its library has no defaults.
    {"batch_size": 64, "learning_rate": 0.01, "momentum": 0.9, "weight_decay": 1e-4}
    | {"num_layers": 2, "max_units": 256, "max_dropout": 0.2},
)
XGBOOST = Job(
    "rbv2_xgboost",
    "1457 1468 1475 1476 1478 1479 182 22 28 300 307 32 375 40979 41163 54",
    {"trainsize": 1.0, "repl": 10},
    0,
    {"booster": "gbtree", "nrounds": 100, "eta": 0.3, "max_depth": 6, "lambda": 1.0, "subsample": 1.0}
    | {"alpha": 0.001, "gamma": 5e-5, "min_child_weight": 2.72, "colsample_bytree": 1.0, "colsample_bylevel": 1.0},
)
