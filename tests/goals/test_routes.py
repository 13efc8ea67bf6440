"""Fronts and feasibility as a user of the HTTP API meets them."""

import itertools
import math

import numpy as np
import pytest

from tests.api.calls import GRID, Calls, X, Y, bowl, checked

TWO = [{"name": "cost"}, {"name": "quality", "direction": "maximize"}]
LATENCY = [{"metric": "latency", "op": "<=", "bound": 20}]


def observe(experiment, results):
    observations = [
        {"parameters": {"x": math.sin(index), "y": math.cos(2 * index)}, "values": values}
        for index, values in enumerate(results)
    ]
    return experiment.post("/observations", observations=observations)["trials"]


def run(experiment, function, rounds, count=1):
    for _ in range(rounds):
        for trial in experiment.ask(count=count)["trials"]:
            assert trial["source"] != "fallback", trial["fallback_reason"]
            experiment.tell(trial, values=function(trial["parameters"]))
    return experiment.get("/best", wait=100)


def ids(trials):
    return [trial["id"] for trial in trials]


def test_the_front_follows_directions_constraints_and_thresholds(each_server):
    experiment = Calls(each_server, objectives=TWO, outcome_constraints=LATENCY)
    results = [(3, 9, 10), (1, 2, 10), (1, 4, 20), (2, 3, 10), (0, 99, 21), (5, 10, 10)]
    trials = observe(experiment, [dict(zip(["cost", "quality", "latency"], row, strict=True)) for row in results])
    assert [trial["feasible"] for trial in trials] == [True, True, True, True, False, True]
    best = experiment.get("/best", wait=0)
    assert (ids(best["pareto"]), best["observed"]["id"]) == ([2, 0, 5], 2)
    assert best["reference"] == pytest.approx({"cost": 5.4, "quality": 3.4})
    assert best["hypervolume"] == pytest.approx(2 * 0.6 + 2 * 5.6 + 0.4 * 6.6)

    experiment.patch(objectives=[TWO[0] | {"threshold": 4}, TWO[1] | {"threshold": 0}])
    best = experiment.get("/best", wait=0)
    assert (ids(best["pareto"]), best["reference"], best["hypervolume"]) == ([2, 0, 5], {"cost": 4, "quality": 0}, 17)

    experiment.patch(objectives=TWO, outcome_constraints=[])
    best = experiment.get("/best", wait=0)
    assert (ids(best["pareto"]), best["hypervolume"]) == ([4], pytest.approx(0.5 * 9.7))
    assert {trial["feasible"] for trial in experiment.trials()} == {None}


def test_four_objectives_match_brute_force(server):
    experiment = Calls(server, objectives=[{"name": name, "threshold": 6} for name in "abcd"])
    rows = np.random.default_rng(0).integers(0, 8, (30, 4))
    observe(experiment, [dict(zip("abcd", row, strict=True)) for row in rows.tolist()])
    best = experiment.get("/best", wait=100)
    front = [index for index, row in enumerate(rows) if not ((rows <= row).all(1) & (rows < row).any(1)).any()]
    assert sorted(ids(best["pareto"])) == front
    assert best["hypervolume"] == sum((rows <= cell).all(1).any() for cell in itertools.product(range(6), repeat=4))
    trial = experiment.one()
    assert (trial["source"], set(trial["predictions"])) == ("model", set("abcd"))


def test_batches_spread_along_the_front(server):
    def two_bowls(point):
        x, y = point["x"], point["y"]
        return {"cost": (x - 1) ** 2 + y**2, "quality": -((x + 1) ** 2) - y**2, "note": 7}

    objectives = [TWO[0] | {"threshold": 4}, TWO[1] | {"threshold": -4}]
    experiment = Calls(server, objectives=objectives)
    best = run(experiment, two_bowls, rounds=7, count=4)
    assert 0.92 * 40 / 3 < best["hypervolume"] < 40 / 3
    assert best["recommended"]["parameters"] == pytest.approx({"x": 0, "y": 0}, abs=0.3)
    assert {trial["values"]["note"] for trial in best["pareto"]} == {7}
    assert experiment.get("/model")["acquisition"] == "log_ehvi"


def test_a_small_feasible_region_is_found_and_its_edge_reached(server):
    def with_distance(point):
        return {"value": point["x"] + point["y"], "distance": math.hypot(point["x"] - 1.2, point["y"] - 1.2)}

    experiment = Calls(server, outcome_constraints=[{"metric": "distance", "op": "<=", "bound": 0.25}])
    best = run(experiment, with_distance, rounds=5)
    assert (best["observed"], best["recommended"], best["pareto"]) == (None, None, [])
    assert "feasible" in best["detail"]
    assert experiment.get()["best_values"] is None

    best = run(experiment, with_distance, rounds=20)
    assert best["observed"]["feasible"]
    assert best["observed"]["values"]["value"] == pytest.approx(2.4 - 0.25 * math.sqrt(2), abs=0.03)
    assert with_distance(best["recommended"]["parameters"])["distance"] <= 0.25


def test_constraints_that_nothing_meets_end_with_no_best(server):
    experiment = Calls(server, GRID, outcome_constraints=LATENCY)
    best = run(experiment, lambda point: {"value": point["a"], "latency": 30 + point["b"]}, rounds=3, count=3)
    assert (best["observed"], best["recommended"]) == (None, None)
    assert experiment.ask()["done"] == "exhausted"


def test_a_constraint_added_later_trusts_no_result_that_lacks_its_metric(server):
    experiment = Calls(server)
    experiment.observe([{"x": index / 4, "y": -1} for index in range(6)])
    experiment.patch(outcome_constraints=LATENCY)
    assert {trial["feasible"] for trial in experiment.trials()} == {None}
    assert experiment.get("/best", wait=100)["observed"] is None
    best = run(experiment, lambda point: {"value": bowl(point), "latency": 20 + point["x"]}, rounds=6)
    assert best["observed"]["parameters"]["x"] <= 0
    assert experiment.trials()[-1]["source"] == "model"


def test_a_result_needs_every_objective_and_constrained_metric(server):
    experiment = Calls(server, objectives=TWO, outcome_constraints=LATENCY)
    trial = experiment.one()
    assert "cost, quality" in experiment.tell(trial, 1.0, status=422)["detail"]
    assert "latency" in experiment.tell(trial, status=422, values={"cost": 1, "quality": 2})["detail"]
    assert experiment.counts() == {"running": 1}


MEDIAN = {"kind": "median"}


@pytest.mark.parametrize(
    ("settings", "where"),
    [
        ({"objectives": TWO, "acquisition": {"kind": "entropy_search"}}, "/acquisition/kind"),
        ({"outcome_constraints": [*LATENCY, {"metric": "latency", "op": ">=", "bound": 21}]}, "/outcome_constraints"),
        ({"objectives": [{"threshold": 1}]}, "/objectives/0/threshold"),
        ({"early_stopping": MEDIAN | {"min_step": 3, "max_step": 3}}, "/early_stopping/max_step"),
        ({"early_stopping": MEDIAN | {"reduction_factor": 2}}, "/early_stopping/reduction_factor"),
        ({"early_stopping": {"kind": "successive_halving", "min_trials": 2}}, "/early_stopping/min_trials"),
    ],
)
def test_what_cannot_work_is_refused_at_creation_and_in_an_edit(server, name, settings, where):
    created = checked(server.http.post("/v1/experiments", json={"name": name, "parameters": [X, Y]} | settings), 422)
    edited = Calls(server).patch(status=422, **settings)
    assert [error["pointer"] for error in created["errors"] + edited["errors"]] == [where, where]
