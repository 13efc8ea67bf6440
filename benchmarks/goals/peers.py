"""Ax and Optuna at their defaults."""

import logging
from typing import Any, ClassVar

import optuna

from benchmarks.goals.problems import Problem, Values
from benchmarks.race.problems import Point


class Ax:
    packages: ClassVar[tuple[str, ...]] = ("ax-platform", "botorch", "torch", "scipy")

    def __init__(self, problem: Problem, seed: int) -> None:
        # Imported here because it takes seconds.
        from ax.api.client import Client
        from ax.api.configs import RangeParameterConfig
        from ax.utils.common.logger import set_ax_logger_levels

        set_ax_logger_levels(logging.ERROR)
        self._client = Client(random_seed=seed)
        self._client.configure_experiment(
            [RangeParameterConfig(each["name"], (0, each["high"]), each["type"]) for each in problem.parameters]
        )
        bounds = [f"{name} >= 0" for name in problem.constraints]
        bounds += [f"{name} <= {threshold}" for name, threshold in problem.thresholds.items()]
        self._client.configure_optimization(", ".join(f"-{name}" for name in problem.objectives), bounds or None)
        self._client.configure_generation_strategy(initialization_random_seed=seed)

    def ask(self) -> Point:
        ((self._trial, point),) = self._client.get_next_trials(1).items()
        return dict(point)

    def tell(self, values: Values) -> None:
        self._client.complete_trial(self._trial, values)

    def add(self, results: list[tuple[Point, Values]]) -> None:
        for point, values in results:
            self._client.complete_trial(self._client.attach_trial(point), values)


class OptunaTPE:
    packages: ClassVar[tuple[str, ...]] = ("optuna",)
    sampler: ClassVar[Any] = optuna.samplers.TPESampler

    def __init__(self, problem: Problem, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._problem = problem
        directions = ["minimize"] * len(problem.objectives)
        self._study = optuna.create_study(sampler=self.sampler(seed=seed), directions=directions)

    def ask(self) -> Point:
        self._trial = self._study.ask()
        return {each["name"]: self._trial.suggest_float(each["name"], 0, 1) for each in self._problem.parameters}

    def tell(self, values: Values) -> None:
        for name in self._problem.constraints:
            self._trial.set_constraint(name, -values[name])
        self._study.tell(self._trial, [values[name] for name in self._problem.objectives])


class OptunaGP(OptunaTPE):
    packages = ("optuna", "torch", "scipy", "greenlet")
    sampler = optuna.samplers.GPSampler
