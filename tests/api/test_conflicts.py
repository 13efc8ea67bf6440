"""Changes that were made in ignorance of someone else's, and taking back a failure."""

import pytest

from nextpoint import Client
from tests.api.calls import Calls


def test_a_correction_that_expects_an_older_trial_changes_nothing(each_server):
    calls = Calls(each_server)
    (seen,) = calls.observe([{"x": 0.5, "y": 0}])
    expected = {"state": seen["state"], "values": {"value": 1}}
    calls.patch("/trials/0", state="discarded", expected=expected)
    refusal = calls.patch("/trials/0", 409, value=7, expected=expected)
    assert refusal["errors"] == [{"pointer": "/expected/state", "detail": 'is now "discarded"'}]
    assert [(each["state"], each["values"]) for each in calls.trials()] == [("discarded", {"value": 1})]
    assert calls.patch("/trials/0", 422, expected={"stat": "x"})["errors"][0]["pointer"] == "/expected/stat"


def test_an_edit_conflicts_only_on_the_fields_that_it_expects(server):
    calls = Calls(server, max_trials=3)
    seen = {"max_trials": 3, "parameters": calls.created["parameters"]}
    calls.patch(paused=True)
    assert calls.patch(max_trials=5, expected=seen)["max_trials"] == 5
    refusal = calls.patch("", 409, max_trials=4, max_cost=9, expected=seen)
    assert refusal["errors"] == [{"pointer": "/expected/max_trials", "detail": "is now 5"}]
    assert (calls.get()["max_trials"], calls.get()["max_cost"]) == (5, None)


@pytest.mark.parametrize("state", ["failed", "abandoned", "discarded"])
def test_a_trial_that_ended_by_mistake_runs_again(server, state):
    calls = Calls(server, max_trials=1)
    asked = calls.one()
    if state == "discarded":
        calls.patch("/trials/0", state=state)
    else:
        calls.tell(asked, state=state, cost=3, reason="a slip")
    with Client(server.url) as client:
        again = client.experiment(calls.name).trial(0).correct(state="running", expected={"state": state})
    assert (again.state, again.cost, again.reason, again.finished_at) == ("running", None, None, None)
    assert (calls.counts(), calls.get("/queue")["queue"], calls.ask()["done"]) == ({"running": 1}, [], "budget")
    calls.tell(asked, 2, cost=5)
    assert (calls.get()["cost_spent"], calls.get("/best", wait=100)["observations_seen"]) == (5, 1)
    assert "cannot run again" in calls.patch("/trials/0", 409, state="running")["detail"]


def test_an_imported_trial_never_ran(server):
    calls = Calls(server)
    calls.post("/observations", observations=[{"parameters": {"x": 0, "y": 0}, "state": "failed"}])
    assert "was imported" in calls.patch("/trials/0", 409, state="running")["detail"]
    assert calls.patch("/trials/0", 422, state="running", value=1)["errors"][0]["pointer"] == "/value"
