"""The engine with several objectives or constraints, in awkward spaces and on awkward results."""

import math

import numpy as np
import pytest

from nextpoint.engine import jobs
from nextpoint.engine.goals import thinning
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed, Stopped
from tests.engine.driver import Study, floats

TWO = [{"name": "a"}, {"name": "b"}]
LIMIT = [{"metric": "c", "op": "<=", "bound": 0}]


def search(study, function, rounds, count=1, fixed=None):
    for _ in range(rounds):
        for point in study.ask(count, fixed):
            study.history.pending.remove(point)
            study.history.completed.append(Completed(point, function(point)))
    return study


def trade_off(point):
    return {"a": point["x0"] + point["x1"], "b": 1 - point["x0"] ** 0.5 + point["x1"], "c": point["x0"] - 0.7}


@pytest.mark.parametrize(
    "rude",
    [
        lambda values: values | {"a": 1.0},
        lambda values: dict.fromkeys(values, 0.0),
        lambda values: values | {"c": 5.0},
        lambda values: values | {"c": float(values["c"] > 0)},
        lambda values: {"a": 1e-30 * values["a"], "b": 1e30 * values["b"], "c": 1e200 * values["c"]},
        lambda values: {name: 1e300 if values["a"] > 1.1 else value for name, value in values.items()},
    ],
    ids=["flat objective", "all zero", "flat violation", "flag", "scales", "outliers"],
)
@pytest.mark.parametrize("objectives", [TWO[:1], TWO], ids=["one", "two"])
def test_rude_results_never_break_the_model(objectives, rude):
    study = Study(floats(2), objectives=objectives, outcome_constraints=LIMIT)
    search(study, lambda point: rude(trade_off(point)), rounds=4, count=6)
    assert len({tuple(point.values()) for point in study.history.points()}) == 24
    assert study.round.advice.reason
    found = jobs.recommend(study.snapshot)
    assert found is None or rude(trade_off(found.parameters))["c"] <= 0


def test_thresholds_keep_the_search_to_their_part_of_the_front():
    study = Study(floats(2), objectives=[{"name": "a", "threshold": 0.5}, {"name": "b", "threshold": 0.5}])
    later = search(study, trade_off, rounds=16).history.completed[10:]
    assert sum(max(trial.values["a"], trial.values["b"]) < 0.5 for trial in later) >= 5


def test_conditions_held_values_failures_and_stopped_trials_go_with_goals():
    kind = {"name": "kind", "type": "categorical", "values": ["plain", "deep"]}
    depth = {"name": "depth", "type": "int", "low": 1, "high": 5, "when": {"kind": ["deep"]}}
    rule = {"weights": {"x0": 1, "x1": 1}, "op": ">=", "bound": 0.3}
    study = Study([*floats(2), kind, depth], objectives=TWO, outcome_constraints=LIMIT, parameter_constraints=[rule])
    study.history.failed.append({"x0": 1.0, "x1": 1.0, "kind": "plain"})
    study.history.stopped.append(Stopped({"x0": 0.9, "x1": 0.9, "kind": "plain"}, {"a": 9.0}, step=1))
    search(study, trade_off, rounds=4, count=3)
    held = study.ask(3, {"kind": "deep", "x1": 0.0})
    assert [(point["kind"], point["x1"], "depth" in point) for point in held] == [("deep", 0, True)] * 3
    assert 0.3 - 1e-9 <= held[0]["x0"] <= 0.72


@pytest.mark.parametrize("constraints", [[], LIMIT])
def test_the_search_goes_on_when_an_edit_leaves_every_result_outside(constraints):
    study = Study(floats(2), objectives=TWO, outcome_constraints=constraints)
    search(study, trade_off, rounds=2, count=4)
    moved = [floats(1)[0], {"name": "x1", "type": "float", "low": 2, "high": 3}]
    study.definition = Definition.model_validate(study.definition.model_dump() | {"parameters": moved})
    assert len(study.ask(2)) == 2


def test_the_advice_is_to_stop_when_nothing_can_be_feasible():
    study = Study(floats(1), objectives=TWO[:1], outcome_constraints=LIMIT)
    search(study, lambda point: {"a": point["x0"], "c": 3 + math.sin(3 * point["x0"])}, rounds=6, count=3)
    assert study.round.advice.stop
    assert "loosen the constraints" in study.round.advice.reason


def test_thinning_keeps_the_front_and_the_newest(monkeypatch):
    monkeypatch.setattr(thinning, "EXACT_UP_TO", 40)
    rows = np.random.default_rng(0).random((200, 2))
    completed = [Completed({"x0": index / 200}, {"a": a, "b": b}) for index, (a, b) in enumerate(rows)]
    kept = thinning.thinned(Study(floats(1), objectives=TWO).definition, completed)
    front = [trial for trial, row in zip(completed, rows, strict=True) if not (rows < row).all(axis=1).any()]
    assert len(kept) == 40
    assert all(trial in kept for trial in front + completed[-10:])


def test_stopped_trials_help_to_end_the_starting_design():
    study = Study(floats(1), early_stopping={"kind": "successive_halving"})
    study.tell({"x0": 0.5}, 1.0)
    study.history.stopped.extend(Stopped({"x0": x}, {"value": 9.0}, step=1) for x in (0.7, 0.8, 0.9, 1.0))
    assert study.ask()[0]["x0"] < 0.5
    assert study.round.suggestions[0][0].source == "model"
