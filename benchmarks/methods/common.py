"""The engine under chosen settings, and runs that are kept."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.race import curves, runner
from benchmarks.race.methods import Method
from benchmarks.race.methods.engine import Nextpoint
from benchmarks.race.problems import Instance, Parameters, Point, Problem
from nextpoint.spec.definition import Definition
from nextpoint.spec.readings import Prediction
from nextpoint.spec.work import History, Snapshot

KEPT = Path(__file__).parents[1] / "results" / "methods"


class Configured(Nextpoint):
    settings: dict[str, Any] = {}

    def __init__(self, parameters: Parameters, seed: int) -> None:
        super().__init__(parameters, seed)
        self._definition = Definition(name="methods", parameters=parameters, seed=seed, **self.settings)

    def shown(self, trial: int) -> Prediction | None:
        return (self._running[trial].predictions or {}).get("value")

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(self._definition, History(self._completed), self._state)


def configured(**settings: Any) -> type[Configured]:
    return type("Configured", (Configured,), {"settings": settings})


def kept_run(folder: Path, label: str, kind: type[Method], problem: Problem, seed: int, budget: int) -> curves.Run:
    """The saved run, or else a new one, which is saved."""
    run = curves.load([folder], label).get((problem.name, seed, 1))
    if run is None or len(run.values) < budget:
        with warnings.catch_warnings(action="ignore"):
            run = runner.run(kind, problem, seed=seed, budget=budget)
        curves.save(folder, label, run)
    return run


def regret(run: curves.Run, problem: Problem, budget: int) -> float:
    return max(min(run.values[:budget]) - (run.optimum or 0.0), problem.floor)


def random_results(instance: Instance, count: int, seed: int = 0) -> list[tuple[Point, float]]:
    names, low, high = zip(*((each["name"], each["low"], each["high"]) for each in instance.parameters), strict=True)
    rows = np.random.default_rng(seed).uniform(low, high, (count, len(names))).tolist()
    return [(point := dict(zip(names, row, strict=True)), instance.true_value(point)) for row in rows]
