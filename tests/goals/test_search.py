"""The engine with several objectives or constraints, in awkward spaces and on awkward results."""

import math

import moocore
import numpy as np
import pytest

from nextpoint.engine import jobs, penalties
from nextpoint.engine.acquisition.context import Context
from nextpoint.engine.analysis.predictions import search_models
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


def test_stopped_trials_help_to_end_the_starting_design():
    study = Study(floats(1), early_stopping={"kind": "successive_halving"})
    study.tell({"x0": 0.5}, 1.0)
    study.history.stopped.extend(Stopped({"x0": x}, {"value": 9.0}, step=1) for x in (0.7, 0.8, 0.9, 1.0))
    assert study.ask()[0]["x0"] < 0.5
    assert study.round.suggestions[0][0].source == "model"


@pytest.mark.parametrize(("seed", "constraints"), [(2, []), (0, []), (2, LIMIT), (5, LIMIT)])
def test_the_whole_front_is_found(seed, constraints):
    """With the reference just beyond the known front, seed 2 crept along from one end, and got to 0.28."""

    def zdt(point):
        x0, x1, x2 = point.values()
        return {"a": x0, "b": 1 - math.sqrt(x0) + 2 * (x1 - 0.7) ** 2 + 2 * (x2 - 0.2) ** 2, "c": x1 + x2 - 1}

    study = search(Study(floats(3), seed, objectives=TWO, outcome_constraints=constraints), zdt, rounds=20, count=2)
    told = [trial.values for trial in study.history.completed if study.definition.is_feasible(trial.values)]
    # The area between 1 - sqrt(a) and the reference.
    assert moocore.hypervolume([[each["a"], each["b"]] for each in told], ref=[1.1, 1.1]) > 0.95 * (2 / 3 + 0.21)


@pytest.mark.parametrize("settings", [{}, {"objectives": TWO}, {"acquisition": {"kind": "thompson"}}], ids=str)
def test_a_constraint_that_never_binds_changes_no_suggestion(settings):
    def told(point):
        return trade_off(point) | {"value": math.sin(5 * point["x0"]) * point["x1"], "c": point["x0"] - 1.4}

    free, bound = (search(Study(floats(2), **settings, outcome_constraints=each), told, 7, 2) for each in ([], LIMIT))
    assert bound.history.points() == [pytest.approx(point, abs=1e-9) for point in free.history.points()]
    assert bound.round.model.method.surrogate.terms == ["quadratic_trend", "mahalanobis"]


def test_a_constraint_that_no_result_has_broken_counts_where_the_model_expects_it_to():
    study = Study(floats(1), outcome_constraints=LIMIT)
    for x in (0.0, 0.1, 0.2, 0.3, 0.4, 0.5):
        study.history.completed.append(Completed({"x0": x}, {"value": -x, "c": x - 0.6}))
    assert 0.5 < study.ask()[0]["x0"] < 0.7


def test_with_many_results_the_front_is_still_known():
    study, rows = Study(floats(2), objectives=TWO), np.random.default_rng(0).random((400, 2)).tolist()
    study.history.completed.extend(
        Completed(point, trade_off(point)) for point in ({"x0": a, "x1": b} for a, b in rows)
    )
    context = Context(search_models(study.snapshot))
    told = [[trial.values["a"], trial.values["b"]] for trial in study.history.completed]
    assert len(context.indices) < 300
    assert set(np.flatnonzero(moocore.is_nondominated(told))) <= set(context.indices)


def test_a_price_is_in_units_of_hypervolume():
    for price, stop in ((1e-7, False), (1.0, True)):
        study = search(Study(floats(2), objectives=TWO, evaluation_price=price), trade_off, rounds=4, count=6)
        assert study.round.advice.stop == stop
        assert f"its price of {price:g}" in study.round.advice.reason


def test_a_trial_far_behind_on_one_objective_is_a_penalty_only_if_it_is_dominated():
    study = Study(floats(1), objectives=TWO)
    for index, (a, b) in enumerate(
        [(0.5, 100), (0.3, 900), (0.4, 300), (0.05, 1e7), (0.35, 500), (1e9, 1e9), (0.6, 1e7)]
    ):
        study.history.completed.append(Completed({"x0": index / 10}, {"a": a, "b": b}))
    assert penalties.as_failures(study.snapshot).history.failed == [{"x0": 0.5}, {"x0": 0.6}]


def test_stopped_trials_do_not_make_predictions_wrong():
    study = Study(floats(2), objectives=TWO, early_stopping={"kind": "median"})
    points = [{"x0": a, "x1": b} for a, b in np.random.default_rng(0).random((16, 2)).tolist()]
    points.sort(key=lambda point: point["x1"])
    study.history.completed.extend(Completed(point, trade_off(point)) for point in points[:8])
    study.history.stopped.extend(Stopped(point, trade_off(point), step=1) for point in points[8:])
    found = zip(jobs.predict(study.snapshot, points[8:], 0.9), map(trade_off, points[8:]), strict=True)
    assert np.mean([ours[name].lower <= true[name] <= ours[name].upper for ours, true in found for name in "ab"]) > 0.8
