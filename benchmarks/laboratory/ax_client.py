"""Ax at its defaults. It takes no descriptors, and a mixture's last part is what the others leave."""

import logging
from typing import ClassVar

from ax.api.client import Client
from ax.utils.common.logger import set_ax_logger_levels

from benchmarks.laboratory.problems import BATCH, Problem
from benchmarks.race.methods.ax_client import _config
from benchmarks.race.problems import Point


class Ax:
    packages: ClassVar[tuple[str, ...]] = ("ax-platform", "botorch", "torch")

    def __init__(self, problem: Problem, seed: int) -> None:
        set_ax_logger_levels(logging.ERROR)
        parameters = list(map(_config, problem.parameters))
        self._rest = parameters.pop().name if problem.is_mixture else None
        limit = [" + ".join(each.name for each in parameters) + " <= 1"] if self._rest else None
        self._client = Client(random_seed=seed)
        self._client.configure_experiment(parameters, limit)
        self._client.configure_optimization(", ".join(f"-{name}" for name in problem.objectives))
        # By default it would hand out only 5 points before the first results.
        self._client.configure_generation_strategy(initialization_budget=BATCH, initialization_random_seed=seed)

    def ask(self) -> list[Point]:
        self._trials = self._client.get_next_trials(BATCH)
        points: list[Point] = [dict(point) for point in self._trials.values()]
        return [point | {self._rest: max(1 - sum(point.values()), 0)} if self._rest else point for point in points]

    def tell(self, results: list[tuple[Point, dict[str, float]]]) -> None:
        for trial, (_, values) in zip(self._trials, results, strict=True):
            self._client.complete_trial(trial, values)
