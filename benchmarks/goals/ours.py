"""nextpoint's production engine, in process."""

import json
from typing import Any, ClassVar

from benchmarks.goals.problems import Problem, Values
from benchmarks.race.problems import Point
from nextpoint.engine import jobs
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed, Demand, History, Snapshot, State


def definition_of(problem: Problem, seed: int) -> dict[str, Any]:
    return {
        "name": "goals",
        "parameters": problem.parameters,
        "objectives": [{"name": name, "threshold": problem.thresholds.get(name)} for name in problem.objectives],
        "outcome_constraints": [{"metric": name, "op": ">=", "bound": 0} for name in problem.constraints],
        "seed": seed,
    }


class InProcess:
    packages: ClassVar[tuple[str, ...]] = ("nextpoint", "botorch", "torch", "scipy")

    def __init__(self, problem: Problem, seed: int) -> None:
        self._definition = Definition.model_validate(definition_of(problem, seed))
        self._history = History()
        self._state: State = {}

    def ask(self) -> Point:
        answer = jobs.suggest(Snapshot(self._definition, self._history, self._state), [Demand(1)])
        self._state = json.loads(json.dumps(answer.state, allow_nan=False))
        ((suggestion,),) = answer.suggestions
        if suggestion.source == "fallback":
            raise RuntimeError(suggestion.fallback_reason)
        self._point = suggestion.parameters
        return self._point

    def tell(self, values: Values) -> None:
        self._history.completed.append(Completed(self._point, values))
