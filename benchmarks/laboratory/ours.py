"""nextpoint's production engine, in process."""

import json
from typing import ClassVar

from benchmarks.laboratory.problems import BATCH, Problem
from benchmarks.race.problems import Point
from nextpoint.engine import jobs
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed, Demand, History, Snapshot, State


class InProcess:
    packages: ClassVar[tuple[str, ...]] = ("nextpoint", "botorch", "torch")

    def __init__(self, problem: Problem, seed: int) -> None:
        whole = {"weights": {each["name"]: 1 for each in problem.parameters}, "op": "==", "bound": 1}
        self._definition = Definition.model_validate(
            {
                "name": "laboratory",
                "parameters": problem.parameters,
                "objectives": [{"name": name} for name in problem.objectives],
                "parameter_constraints": [whole] * problem.is_mixture,
                "seed": seed,
            }
        )
        self._history = History()
        self._state: State = {}

    def ask(self) -> list[Point]:
        answer = jobs.suggest(Snapshot(self._definition, self._history, self._state), [Demand(BATCH)])
        self._state = json.loads(json.dumps(answer.state, allow_nan=False))
        if reasons := [each.fallback_reason for each in answer.suggestions[0] if each.source == "fallback"]:
            raise RuntimeError(reasons[0])
        return [each.parameters for each in answer.suggestions[0]]

    def tell(self, results: list[tuple[Point, dict[str, float]]]) -> None:
        self._history.completed.extend(Completed(*each) for each in results)
