"""One experiment, run by the production engine in process."""

import json
import time
from collections.abc import Sequence
from typing import Any

from nextpoint.engine import jobs
from nextpoint.service.workers.chances import is_judged, reason_to_stop
from nextpoint.spec.base import Point
from nextpoint.spec.combinations import check_combination
from nextpoint.spec.curves import Thinned, thinned
from nextpoint.spec.definition import Definition
from nextpoint.spec.points import checked_point
from nextpoint.spec.readings import ModelSummary
from nextpoint.spec.work import Completed, Demand, History, Relative, Snapshot, State, Stopped


class Study:
    """Gives the engine what the service would. A fallback, or a point outside the space, is an error."""

    def __init__(self, parameters: list[dict[str, Any]], relatives: Sequence[Relative] = (), **settings: Any) -> None:
        fields = {"name": "study", "parameters": parameters, "related": [each.definition.name for each in relatives]}
        self.definition = Definition.model_validate(fields | settings)
        check_combination(self.definition)
        self.relatives, self.history, self.spent = list(relatives), History(), 0.0
        self.state: State = {}
        self.model: ModelSummary | None = None
        self.seconds: list[float] = []
        """The CPU time of each round."""

    @property
    def snapshot(self) -> Snapshot:
        most = self.definition.max_trials
        left = most and most - len(self.history.points())
        return Snapshot(self.definition, self.history, self.state, self.relatives, self.spent, trials_left=left)

    def ask(self, count: int = 1, fixed: Point | None = None) -> list[Point]:
        began = time.process_time()
        answer = jobs.suggest(self.snapshot, [Demand(count, fixed or {})])
        self.seconds.append(time.process_time() - began)
        self.state, self.model = json.loads(json.dumps(answer.state, allow_nan=False)), answer.model
        if reasons := {each.fallback_reason for each in answer.suggestions[0]} - {None}:
            raise RuntimeError(reasons)
        return [checked_point(self.definition, each.parameters, ()) for each in answer.suggestions[0]]

    def tell(self, point: Point, value: float, cost: float | None = None) -> None:
        self.history.completed.append(Completed(point, {self.definition.objectives[0].name: value}, cost=cost))
        self.spent += cost or 0.0

    def train(self, point: Point, curve: Sequence[float]) -> int:
        """Reports the curve from step 1 until the `auto` rule stops it, else tells its end. Returns the steps run."""
        definition, history, own = self.definition, self.history, Thinned()
        name, rule = definition.objectives[0].name, definition.early_stopping
        others = [trial.curve or [] for trial in (*history.completed, *history.stopped)]
        results = [trial.values for trial in history.completed] + [None] * len(history.stopped)
        for step, value in enumerate(curve, 1):
            own = thinned(own, [{"step": step, "values": {name: value}}], definition.objectives)
            if rule and is_judged(own, step, rule) and reason_to_stop(definition, own, others, results):
                history.stopped.append(Stopped(point, {name: value}, step, curve=own))
                return step
        history.completed.append(Completed(point, {name: curve[-1]}, curve=own))
        return len(curve)

    def recommended(self) -> Point:
        found = jobs.recommend(self.snapshot)
        assert found
        return found.parameters

    def as_relative(self) -> Relative:
        return Relative(self.definition, self.history.completed)
