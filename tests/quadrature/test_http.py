"""Integrals as a user meets them, through a real server."""

import math

import pytest

from tests.api.calls import Calls, X, Y, checked

NORMAL = {"name": "x", "type": "float", "prior": {"kind": "normal", "mean": 0, "std": 1}}


def run(calls, rounds, result, count=4):
    for _ in range(rounds):
        reply = calls.ask(count=count)
        for trial in reply["trials"]:
            calls.tell(trial, **result(**trial["parameters"]))
        if reply["done"]:
            return reply["done"]
    return None


def test_batches_stop_at_the_requested_error(server):
    calls = Calls(server, [X, Y], integral={"relative_error": 0.01})
    assert run(calls, 12, lambda x, y: {"value": math.cos(x) + y**2}, count=6) == "converged"
    found, truth = calls.get("/integral"), math.sin(2) / 2 + 4 / 3
    assert found["converged"] and found["relative_error"] <= 0.01
    assert found["lower"] < found["mean"] < found["upper"]
    assert found["mean"] == pytest.approx(truth, rel=0.01)
    assert found["log_mean"] == pytest.approx(math.log(found["mean"]))
    assert (found["observations_seen"], found["stale"]) == (calls.counts()["completed"], False)
    counts = [entry["evaluations"] for entry in found["history"]]
    assert len(counts) > 2 and counts == sorted(set(counts))
    assert found["history"][-1]["mean"] == found["mean"]
    assert {trial["source"] for trial in calls.trials()} == {"initial", "model"}
    assert calls.get()["state"] == "done"

    calls.patch(integral={"relative_error": 1e-9})
    assert calls.one()["source"] == "model"


@pytest.mark.parametrize("method", ["wsabi_l", "wsabi_m"])
def test_log_likelihoods_near_minus_a_thousand_with_an_expectation(server, method):
    calls = Calls(server, [NORMAL], integral={"method": method, "log_values": True})
    run(calls, 6, lambda x: {"values": {"value": -1000 - 2 * (x - 1) ** 2, "twice": 2 * x}})
    found = calls.get("/integral")
    # The posterior is normal, with mean 0.8 and variance 0.2.
    truth = -1000 - 0.4 + math.log(0.2) / 2
    assert found["mean"] is None
    assert found["log_lower"] <= truth <= found["log_upper"]
    assert found["log_mean"] == pytest.approx(truth, abs=0.01)
    assert found["expectations"]["twice"]["mean"] == pytest.approx(1.6, abs=0.01)
    assert found["expectations"]["twice"]["posterior_std"] == pytest.approx(2 * math.sqrt(0.2), abs=0.02)


def test_zero_stands_for_a_logarithm_of_minus_infinity(server):
    calls = Calls(server, [X], integral={"method": "wsabi_l", "log_values": True})
    run(calls, 7, lambda x: {"value": 4 * math.log(1 - x**2)} if abs(x) < 1 else {"zero": True})
    assert any(trial["zero"] for trial in calls.trials())
    assert calls.get("/integral")["mean"] == pytest.approx(256 / 315 / 4, rel=0.02)


def test_a_negative_value_under_wsabi_is_refused_and_the_trial_still_runs(server):
    calls = Calls(server, [X], integral={"method": "wsabi_m"})
    trial = calls.one()
    assert "is negative, which wsabi_m cannot model" in calls.tell(trial, -0.5, status=422)["detail"]
    assert "log_values" in calls.tell(trial, status=422, zero=True)["detail"]
    calls.post("/observations", 422, observations=[{"parameters": {"x": 1}, "value": -1}])
    assert calls.counts() == {"running": 1}
    assert calls.tell(trial, 0)["state"] == "completed"


def test_before_there_is_an_estimate_its_fields_are_null(server):
    calls = Calls(server, [X], integral={})
    for evaluations in range(3):
        found = calls.get("/integral")
        assert (found["evaluations"], found["mean"], found["history"]) == (evaluations, None, [])
        calls.run(1, lambda point: point["x"] ** 2)
    assert calls.get("/integral")["mean"] > 0
    assert "GET /integral" in calls.get("/best")["detail"]


def test_an_optimisation_has_no_integral_and_an_integral_no_integers(server, name):
    assert "optimises" in Calls(server).get("/integral", 409)["detail"]
    checked(server.http.get(f"/v1/experiments/{name}/integral"), 404)
    definition = {"name": name, "parameters": [{"name": "k", "type": "int", "low": 1, "high": 3}], "integral": {}}
    assert "continuous" in checked(server.http.post("/v1/experiments", json=definition), 422)["detail"]
