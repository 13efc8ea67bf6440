"""nextpoint's production engine in process, given what the service would give it."""

import json
from typing import Any, ClassVar

from benchmarks.race.problems import Parameters, Point
from nextpoint.engine import jobs
from nextpoint.spec.definition import Definition
from nextpoint.spec.points import checked_point
from nextpoint.spec.work import Completed, Demand, History, Snapshot, State, Suggestion


def _as_stored(state: State | None) -> Any:
    return json.loads(json.dumps(state, allow_nan=False))


class Nextpoint:
    """One round of the engine per ask. A suggestion outside the space is an error, and a fallback is printed."""

    packages: ClassVar[tuple[str, ...]] = ("nextpoint", "botorch", "torch", "scipy")

    def __init__(self, parameters: Parameters, seed: int) -> None:
        self._definition = Definition.model_validate({"name": "race", "parameters": parameters, "seed": seed})
        self._state: State = {}
        self._completed: list[Completed] = []
        self._running: dict[int, Suggestion] = {}

    def ask(self, count: int) -> dict[int, Point]:
        history = History(list(self._completed), pending=[each.parameters for each in self._running.values()])
        answer = jobs.suggest(Snapshot(self._definition, history, self._state), [Demand(count)])
        self._state = _as_stored(answer.state)
        trials = {}
        for trial, suggestion in enumerate(answer.suggestions[0], len(self._completed) + len(self._running)):
            if suggestion.source == "fallback":
                print(f"trial {trial} is a fallback: {suggestion.fallback_reason}")
            self._running[trial] = suggestion
            trials[trial] = checked_point(self._definition, suggestion.parameters, ())
        return trials

    def tell(self, trial: int, value: float) -> None:
        asked = self._running.pop(trial)
        self._completed.append(Completed(asked.parameters, {"value": value}, forecast=_as_stored(asked.forecast)))

    def add(self, results: list[tuple[Point, float]]) -> None:
        self._completed += [Completed(point, {"value": value}) for point, value in results]
