"""Fidelities, budgets and relatives as a user meets them, through a real server."""

import pytest

from tests.api.calls import Calls, X, Y, bowl, checked

EPOCHS = {"name": "epochs", "type": "int", "low": 1, "high": 20}
FIDELITY = {"parameter": "epochs", "target": 20}
POINTS = [{"x": x, "y": y} for x in (-2, -0.7, 0.6, 2) for y in (-2, -0.9, 0.5, 2)]


def test_best_is_at_the_target_and_the_budget_ends_the_experiment(server):
    calls = Calls(server, [X, EPOCHS], fidelity=FIDELITY, max_cost=60)
    checked_early = False
    while trials := (reply := calls.ask())["trials"]:
        x, epochs = trials[0]["parameters"].values()
        # Few epochs flatter the result.
        calls.tell(trials[0], (x - 1) ** 2 + epochs / 10, cost=epochs)
        if trials[0]["id"] == 5:
            best, checked_early = calls.get("/best"), True
            assert best["observed"] is None and "target fidelity" in best["detail"]
            assert best["recommended"]["parameters"]["epochs"] == 20
            assert calls.get()["best_values"] is None
    assert checked_early and reply["done"] == "budget"
    assert 60 <= calls.get()["cost_spent"] == sum(trial["cost"] for trial in calls.trials()) <= 70
    best = calls.get("/best")
    assert best["observed"]["parameters"] == {"x": pytest.approx(1, abs=0.2), "epochs": 20}
    assert best["recommended"]["predictions"]["value"]["mean"] == pytest.approx(2, abs=0.1)
    model = calls.get("/model")
    assert model["acquisition"] == "information_per_cost" and model["calibration"]["value"]["leave_one_out"]
    assert model["fidelities"][-1] == pytest.approx({"value": 1, "bias": -1.9, "noise": 0, "cost": 1}, abs=0.2)
    assert calls.get("/importance")["importance"] == {"value": {"x": 1.0}}
    assert {each["parameters"]["epochs"] for each in calls.get("/optimum", samples=8)["samples"]} == {20}
    assert len(calls.post("/acquisition", points=[{"x": 0, "epochs": 3}])["values"]) == 1

    calls.patch(fidelity={"parameter": "epochs", "target": 1}, max_cost=100)
    assert calls.get("/best")["observed"]["parameters"]["epochs"] == 1
    assert calls.one()["source"] == "model"


def test_the_last_of_max_trials_is_at_the_target_and_elapsed_time_is_the_cost(server):
    calls = Calls(server, [X, EPOCHS], fidelity=FIDELITY, max_trials=10)
    told = calls.run(10, lambda point: point["x"] ** 2 + 1 / point["epochs"])
    assert told[0]["parameters"]["epochs"] == 1 and told[-1]["parameters"]["epochs"] == 20
    assert calls.get()["cost_spent"] > 0
    assert all(level["cost"] > 0 for level in calls.get("/model")["fidelities"])


def test_running_trials_count_against_the_budget_even_those_from_before_a_cost_was_known(each_server):
    calls = Calls(each_server, max_cost=55)
    first, *others = calls.ask(count=4, wait=0)["trials"]
    calls.tell(first, 1, cost=10)
    reply = calls.ask(count=5, wait=0)
    assert (len(reply["trials"]), reply["done"], calls.get()["cost_spent"]) == (2, "budget", 60)
    calls.tell(others[0], state="abandoned")
    calls.tell(others[1], state="failed", cost=1)
    assert calls.get()["cost_spent"] == 41
    assert calls.one(wait=0)["retry_of"] == others[0]["id"]


def test_a_budget_goes_with_several_objectives(server):
    calls = Calls(server, objectives=[{"name": "a"}, {"name": "b"}], max_cost=1000)
    results = [{"parameters": point, "values": {"a": bowl(point), "b": point["x"]}, "cost": 7} for point in POINTS]
    calls.post("/observations", observations=results)
    assert calls.one()["source"] == "model"
    assert calls.get()["cost_spent"] == pytest.approx(7, rel=0.02)


def test_two_experiments_learn_from_each_other_and_survive_a_deletion(server):
    first = Calls(server)
    second = Calls(server, [X | {"high": 3}, Y], related=[first.name])
    first.patch(related=[second.name])
    second.observe(POINTS[::3], lambda point: 100 * bowl(point))
    assert second.get("/model")["related"] == {}

    first.observe(POINTS)
    model = second.get("/model")
    assert model["related"][first.name] > 0.8 and not model["stale"]
    assert first.get("/model")["related"][second.name] > 0.3
    assert bowl(second.one()["parameters"]) < 0.3
    # Neither's round makes the other's due.
    assert second.get("/model")["fitted_at"] == model["fitted_at"]

    checked(server.http.delete(first.path), 204)
    checked(server.http.post("/v1/experiments", json=first.definition), 201)
    first.observe(POINTS)
    assert second.one()["source"] == "model"
    assert second.get("/model")["related"] == {}
    checked(server.http.post("/v1/experiments", json=second.definition), 200)
    second.patch(related=[first.name])
    assert second.get("/model")["related"][first.name] > 0.8


def test_relatives_that_could_teach_nothing_are_refused(server, name):
    words = {"name": "x", "type": "categorical", "values": ["a", "b"]}
    for relative, cause in [
        ("missing", "there is no experiment"),
        (Calls(server, [Y]).name, "shares no parameter"),
        (Calls(server, [words]).name, "shares no parameter"),
        (Calls(server, integral={}).name, "integrates"),
    ]:
        definition = {"name": name, "parameters": [X], "related": [relative]}
        assert cause in checked(server.http.post("/v1/experiments", json=definition), 422)["detail"]
    checked(server.http.get(f"/v1/experiments/{name}"), 404)
