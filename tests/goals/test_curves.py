"""`early_stopping: auto`: the forecasts, the rule, and what the model learns from stopped trials."""

import numpy as np
import pytest

from benchmarks.spending.study import Study
from nextpoint.engine import jobs
from nextpoint.service.workers.chances import reason_to_stop
from nextpoint.spec.curves import thinned
from nextpoint.spec.definition import Definition, Objective
from nextpoint.uncertainty.curves import endings
from tests.api.calls import Calls, X, checked
from tests.engine.driver import floats
from tests.goals.test_stopping import train

STEPS = np.arange(1, 33)


def curve(final, height=1.0):
    return (final + height * (STEPS**-0.5 - 32**-0.5)).tolist()


def test_a_curve_is_thinned_alike_in_any_order_and_a_repeated_step_overwrites():
    reports = [{"step": step, "values": {"value": -step}} for step in range(20)] + [{"step": 30, "values": {}}]
    whole, found = thinned(None, reports, [Objective()]), None
    assert [step for step, _ in whole] == [0, 1, 2, 3, 4, 6, 8, 12, 16, 19]
    for index in np.random.default_rng(0).permutation(len(reports)):
        found = thinned(found, [reports[index]], [Objective()])
    assert found == whole
    assert thinned(whole, [{"step": 4, "values": {"value": 7}}], [Objective()])[4] == [4, 7]


def test_forecasts_cover_the_true_endings_and_beat_the_gap_so_far():
    rng, steps = np.random.default_rng(0), np.array([2, 3, 4, 6, 8, 12, 16, 23, 32])
    true = np.array([curve(rng.normal(0, 0.1), rng.uniform(0.5, 1.5)) for _ in range(230)])[:, steps - 1]
    true += rng.normal(0, 0.002, true.shape)
    curves = [np.column_stack([steps, row])[: None if index < 30 else 4] for index, row in enumerate(true)]
    leader = int(true[:30, -1].argmin())
    found = endings(curves, np.where(np.arange(230) < 30, true[:, -1], np.nan), leader)
    values, stds = (each[30:] for each in found.values())
    errors, naive = values - true[30:, -1], true[30:, 3] - true[leader, 3] + true[leader, -1] - true[30:, -1]
    assert np.abs(errors).mean() < 0.6 * np.abs(naive).mean()
    assert np.mean(np.abs(errors) < 1.64 * stds) > 0.8 and np.median(stds) < true[:, -1].std() / 2


@pytest.mark.parametrize("unit", [1e-200, 1, 1e290])
def test_the_verdict_does_not_depend_on_the_units(unit):
    study = Study(floats(1), early_stopping={"kind": "auto"})
    curves = [curve(0.2), curve(0.1), curve(3), curve(0), [-9.0] * 32]
    assert [study.train({"x0": 0}, [unit * value for value in each]) for each in curves] == [32, 32, 3, 32, 32]


def test_a_slow_starter_goes_on_where_a_flat_curve_at_its_level_stops():
    study = Study(floats(1), early_stopping={"kind": "auto"})
    slow = curve(-0.1, 2.5)
    assert [study.train({"x0": 0}, each) for each in (curve(0.1), curve(0, 1.3), [slow[2]] * 32, slow)] == [
        32,
        32,
        3,
        32,
    ]


def test_with_several_objectives_or_a_target_only_a_beaten_trial_stops():
    definition = Definition(
        name="a", parameters=[X], objectives=[{"name": "a"}, {"name": "b", "direction": "target", "target": 5}]
    )

    def stops(a, b):
        others = [[[step, *values] for step in (2, 4, 8)] for values in [(1, 7), (2, 5)]]
        return reason_to_stop(definition, [[2, a, b], [4, a, b]], others, [{"a": 1, "b": 7}, {"a": 2, "b": 5}])

    assert not any([stops(0, 9), stops(1.5, 4)])
    assert "on the front is 0%" in stops(1.5, 1)


def test_the_model_learns_how_far_behind_a_stopped_trial_was():
    study = Study(floats(1), seed=0, early_stopping={"kind": "auto", "max_step": 32})
    steps = [study.train({"x0": x}, curve(4 * (x - 0.2) ** 2)) for x in (0.1, 0.25, 0.5, 0.7, 0.85, 1)]
    assert steps[:2] == [32, 32] and max(steps[2:]) < 8
    assert study.ask()[0]["x0"] < 0.4
    assert "partial_curves" in study.model.method.prior_terms and "steps" in study.model.method.weights
    found = jobs.predict(study.snapshot, [{"x0": 0.6}, {"x0": 0.9}], 0.9)
    assert [each["value"].mean for each in found] == pytest.approx([0.64, 1.96], rel=0.25)


def test_through_the_server_and_an_archive(each_server, name):
    calls = Calls(each_server, objectives=[{"direction": "maximize"}], early_stopping={"kind": "auto", "max_step": 8})
    rising = np.log(np.arange(1, 9)) / 10
    assert [train(calls, (level + rising).tolist()) for level in (0.5, 0.55, -1, 0.6, 0)] == [None, None, 1, None, 1]
    assert "at step 1, its chance of ending best is" in calls.trials(state="stopped")[0]["reason"]
    point = calls.trials(state="stopped")[0]["parameters"]
    assert calls.post("/predict", points=[point])["predictions"][0]["value"]["mean"] < 0
    assert len(calls.get("/model")["calibration"]["value"]["leave_one_out"]["points"]) == 3

    checked(each_server.http.post(f"/v1/experiments:import?name={name}", json=calls.get("/export")), 201)
    calls.path = f"/v1/experiments/{name}"
    assert train(calls, (rising - 1).tolist()) == 1
    problem = calls.patch(status=422, early_stopping={"kind": "auto", "min_trials": 2})
    assert problem["errors"][0]["pointer"] == "/early_stopping/min_trials"


@pytest.mark.parametrize("leaders_steps", [range(1, 28), [9, 18, 27], [27], [*range(1, 28), 1000]])
def test_the_verdict_does_not_depend_on_the_steps_that_the_leader_reported(leaders_steps):
    definition = Definition(name="a", parameters=[X], early_stopping={"kind": "auto", "max_step": 27})

    def reported(level, steps):
        reports = [{"step": step, "values": {"value": level + 2 * np.exp(-min(step, 27) / 6)}} for step in steps]
        return thinned(None, reports, definition.objectives)

    others = [reported(0.3, leaders_steps), reported(0.4, range(1, 28)), reported(0.35, range(1, 28))]
    results = [{"value": each[-1][1]} for each in others]
    assert not any(reason_to_stop(definition, reported(0.29, range(1, step)), others, results) for step in range(2, 28))
    assert reason_to_stop(definition, reported(5, range(1, 4)), others, results)
