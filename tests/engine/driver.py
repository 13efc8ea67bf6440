"""Runs the engine as the service would, in process."""

import json
import math
from collections import deque

import numpy as np

from nextpoint.engine import jobs
from nextpoint.spec.definition import Definition
from nextpoint.spec.points import checked_point
from nextpoint.spec.work import Completed, Demand, History, Snapshot

BRANIN = [{"name": "x", "type": "float", "low": -5, "high": 10}, {"name": "y", "type": "float", "low": 0, "high": 15}]
BRANIN_BEST = 0.39788735772973816


def branin(point):
    x, y = point["x"], point["y"]
    return (
        (y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6) ** 2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10
    )


def floats(count):
    return [{"name": f"x{index}", "type": "float", "low": 0, "high": 1} for index in range(count)]


class Study:
    def __init__(self, parameters, seed=0, **settings):
        self.definition = Definition(name="test", parameters=parameters, seed=seed, **settings)
        self.history, self.state, self.round = History(), {}, None

    @property
    def snapshot(self):
        return Snapshot(self.definition, self.history, self.state)

    @property
    def values(self):
        return np.array([trial.values["value"] for trial in self.history.completed])

    def ask(self, count=1, fixed=None):
        self.round = jobs.suggest(self.snapshot, [Demand(count, fixed or {})], refit=True)
        self.state = json.loads(json.dumps(self.round.state, allow_nan=False))
        for suggestion in self.round.suggestions[0]:
            assert suggestion.source != "fallback", suggestion.fallback_reason
            assert checked_point(self.definition, suggestion.parameters, ()) == suggestion.parameters
            self.history.pending.append(suggestion.parameters)
        return [suggestion.parameters for suggestion in self.round.suggestions[0]]

    def tell(self, point, value, sem=None):
        """A value of None is a failure."""
        if point in self.history.pending:
            self.history.pending.remove(point)
        if value is None:
            self.history.failed.append(point)
        else:
            self.history.completed.append(Completed(point, {"value": value}, {} if sem is None else {"value": sem}))

    def run(self, function, trials, workers=1, sem=None):
        running = deque()
        for _ in range(trials):
            running.extend(self.ask())
            if len(running) == workers:
                self.tell(point := running.popleft(), function(point), sem)
        for point in running:
            self.tell(point, function(point), sem)
        return self
