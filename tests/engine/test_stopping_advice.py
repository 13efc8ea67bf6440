"""What happens once there is little left to find, and where trials were stopped early."""

import math
from dataclasses import replace

import numpy as np
import pytest

from nextpoint.engine import jobs
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Stopped
from tests.engine.driver import Study, floats


def near_repeats(points, reach):
    rows = np.array([list(point.values()) for point in points])
    return sum(np.abs(rows[:index] - row).max(axis=1).min() < reach for index, row in enumerate(rows) if index)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("function", [lambda a, b: a + b, lambda a, b: a + (b - 0.3) ** 2], ids=["corner", "edge"])
def test_an_optimum_on_the_boundary_does_not_eat_the_budget(function, seed):
    study, advised = Study(floats(2), seed), []
    for _ in range(24):
        advised.append(study.run(lambda point: function(*point.values()), 1).round.advice)
    assert study.values.min() < 1e-6
    assert near_repeats(study.history.points(), 0.05) <= 6
    assert all(advice.stop for advice in advised[16:])


def test_advice_to_stop_is_withdrawn_only_by_a_real_gain_or_an_edit():
    study = Study(floats(2)).run(lambda point: point["x0"] + point["x1"], 18)
    assert study.round.advice.stop
    # Results that surprise the model raise its doubt, and gain nothing.
    study.tell({"x0": 0.21, "x1": 0.83}, 3.0)
    study.tell({"x0": 0.8, "x1": 0.2}, 0.1)
    fresh = jobs.suggest(replace(study.snapshot, state=study.state | {"advice": {}}), []).advice
    assert (fresh.stop, jobs.suggest(study.snapshot, []).advice.stop) == (False, True)
    wider = study.definition.model_dump() | {"parameters": [each | {"low": -1} for each in floats(2)]}
    assert not jobs.suggest(replace(study.snapshot, definition=Definition.model_validate(wider)), []).advice.stop
    study.tell({"x0": 0.9, "x1": 0.4}, -1.0)
    assert not jobs.suggest(study.snapshot, []).advice.stop


@pytest.mark.parametrize("seed", [1, 3])
def test_the_search_does_not_return_to_where_trials_were_stopped(seed):
    def loss(point):
        return (point["x0"] - 0.25) ** 2 + (point["x1"] - 0.7) ** 2 + 0.05 * math.sin(9 * point["x2"]) + 0.05

    study, seen = Study(floats(3), seed, early_stopping={"kind": "successive_halving"}), []
    for _ in range(40):
        (point,) = study.ask()
        seen.append(loss(point))
        if seen[-1] > sorted(seen)[max(len(seen) // 3, 1) - 1]:
            study.history.stopped.append(Stopped(study.history.pending.pop(), {"value": seen[-1] + 1}, step=1))
        else:
            study.tell(point, seen[-1])
    assert near_repeats([each.parameters for each in study.history.stopped if loss(each.parameters) > 0.15], 0.15) == 0
    assert study.values.min() < 1e-4
    assert study.round.advice.stop


def test_stopped_trials_count_towards_the_advice():
    study = Study(floats(1), early_stopping={"kind": "median"})
    for x in np.linspace(0, 1, 21).tolist():
        if abs(x - 0.3) < 0.16:
            study.tell({"x0": x}, (x - 0.3) ** 2)
        else:
            study.history.stopped.append(Stopped({"x0": x}, {"value": 1 + (x - 0.3) ** 2}, step=1))
    assert jobs.suggest(study.snapshot, []).advice.stop


@pytest.mark.parametrize("fidelity", [False, True], ids=["on a fine grid", "with a fidelity"])
def test_nor_does_a_corner_of_another_kind_of_space(fidelity):
    share = {"name": "s", "type": "float", "low": 0.1, "high": 1}
    settings = {"fidelity": {"parameter": "s", "target": 1}} if fidelity else {}
    parameters = [*floats(2), share] if fidelity else [each | {"step": 0.001} for each in floats(2)]
    study = Study(parameters, **settings).run(lambda point: point["x0"] + point["x1"], 24)
    assert study.values.min() < 1e-6
    assert np.count_nonzero(study.values < 0.05) <= 8
