"""Ax through its `Client`."""

import logging
from typing import Any, ClassVar

from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.utils.common.logger import set_ax_logger_levels

from benchmarks.race.problems import Parameters, Point


def _config(parameter: dict[str, Any]) -> RangeParameterConfig | ChoiceParameterConfig:
    if values := parameter.get("values"):
        kind: Any = type(values[0]).__name__
        return ChoiceParameterConfig(parameter["name"], values, kind, parameter["type"] == "ordinal")
    return RangeParameterConfig(
        parameter["name"],
        (parameter["low"], parameter["high"]),
        parameter["type"],
        scaling="log" if parameter.get("log") else None,
    )


class Ax:
    packages: ClassVar[tuple[str, ...]] = ("ax-platform", "botorch", "torch", "scipy")

    def __init__(self, parameters: Parameters, seed: int) -> None:
        set_ax_logger_levels(logging.ERROR)
        self._client = Client(random_seed=seed)
        self._client.configure_experiment(parameters=[_config(parameter) for parameter in parameters])
        self._client.configure_optimization(objective="-loss")
        self._client.configure_generation_strategy(initialization_random_seed=seed)

    def ask(self, count: int) -> dict[int, Point]:
        return {trial: dict(point) for trial, point in self._client.get_next_trials(count).items()}

    def tell(self, trial: int, value: float) -> None:
        self._client.complete_trial(trial, {"loss": value})

    def add(self, results: list[tuple[Point, float]]) -> None:
        for point, value in results:
            self.tell(self._client.attach_trial(point), value)
