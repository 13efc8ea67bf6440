"""Optuna's samplers: TPE, the Gaussian process, and random search."""

from typing import Any, ClassVar

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from benchmarks.race.problems import Parameters, Point


def _distribution(parameter: dict[str, Any]) -> BaseDistribution:
    if parameter["type"] == "categorical":
        return CategoricalDistribution(parameter["values"])
    if parameter["type"] == "ordinal":
        # Optuna has no ordinal type; an index tells it the order, which a category would hide.
        return IntDistribution(0, len(parameter["values"]) - 1)
    kind = IntDistribution if parameter["type"] == "int" else FloatDistribution
    return kind(parameter["low"], parameter["high"], log=parameter.get("log", False))


class _Study:
    packages: ClassVar[tuple[str, ...]] = ("optuna",)
    sampler: ClassVar[Any]

    def __init__(self, parameters: Parameters, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = optuna.create_study(sampler=self.sampler(seed=seed))
        self._space = {parameter["name"]: _distribution(parameter) for parameter in parameters}
        self._ordinals = {each["name"]: each["values"] for each in parameters if each["type"] == "ordinal"}

    def _trial(self) -> optuna.Trial:
        return self._study.ask(self._space)

    def ask(self, count: int) -> dict[int, Point]:
        trials = [self._trial() for _ in range(count)]
        return {
            trial.number: trial.params | {name: values[trial.params[name]] for name, values in self._ordinals.items()}
            for trial in trials
        }

    def tell(self, trial: int, value: float) -> None:
        self._study.tell(trial, value)

    def add(self, results: list[tuple[Point, float]]) -> None:
        for point, value in results:
            params = point | {name: values.index(point[name]) for name, values in self._ordinals.items()}
            self._study.add_trial(optuna.create_trial(params=params, distributions=self._space, value=value))


class RandomSearch(_Study):
    sampler = optuna.samplers.RandomSampler


class OptunaTPE(_Study):
    """Asks for a conditional parameter only where it is active, as its users do.

    The other peers get every parameter every time, since their models need a fixed space.
    """

    sampler = optuna.samplers.TPESampler

    def __init__(self, parameters: Parameters, seed: int) -> None:
        super().__init__([each for each in parameters if "when" not in each], seed)
        self._conditional = [each for each in parameters if "when" in each]

    def _trial(self) -> optuna.Trial:
        trial = super()._trial()
        for each in self._conditional:
            if all(trial.params[name] in values for name, values in each["when"].items()):
                suggest = trial.suggest_int if each["type"] == "int" else trial.suggest_float
                suggest(each["name"], each["low"], each["high"], log=each.get("log", False))
        return trial


class OptunaGP(_Study):
    packages = ("optuna", "torch", "scipy", "greenlet")
    sampler = optuna.samplers.GPSampler
