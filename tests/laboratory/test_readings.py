"""Outcomes that arrive apart, censored readings, possible ranges and targets, as they are told and stored."""

import pytest

from nextpoint.spec.definition import OutcomeConstraint
from tests.api.calls import Calls, checked

YIELD = {"name": "yield", "direction": "maximize", "low": 0, "high": 100}
PURITY = {"name": "purity", "direction": "maximize"}


def test_a_later_tell_fills_a_null_and_changes_nothing_else(each_server):
    calls = Calls(each_server, objectives=[YIELD, PURITY])
    trial, first = calls.one(wait=0), {"yield": 61, "purity": None, "colour": None}
    assert "send null" in calls.tell(trial, status=422, values={"yield": 61})["detail"]
    assert "nothing is measured" in calls.tell(trial, status=422, values=dict.fromkeys(first))["detail"]
    told = calls.tell(trial, values=first, sem={"yield": 2}, cost=3)
    assert (told["state"], told["values"], told["unmeasured"]) == ("completed", {"yield": 61}, ["colour", "purity"])
    assert calls.get("/best", wait=0)["pareto"] == []
    calls.tell(trial, status=409, values={"yield": 62, "purity": 98})
    calls.tell(trial, status=422, values={"purty": 98})
    calls.tell(trial, status=409, values={"purity": 98}, parameters={"x": 0.123})
    filled = calls.tell(trial, values={"purity": 98}, censored={"purity": "above"})
    assert (filled["values"], filled["unmeasured"]) == ({"yield": 61, "purity": 98}, ["colour"])
    assert (filled["sem"], filled["cost"], filled["corrections"]) == ({"yield": 2}, 3, [])
    assert filled["finished_at"] == told["finished_at"]
    # A retry of the first tell takes nothing back.
    assert calls.tell(trial, values=first) == filled
    calls.tell(trial, status=409, values={"purity": 98})
    assert calls.tell(trial, values={"colour": 4})["unmeasured"] == []
    assert [each["id"] for each in calls.get("/best", wait=0)["pareto"]] == [trial["id"]]


def test_corrections_and_archives_carry_blanks_and_limits(server):
    calls = Calls(server, objectives=[YIELD, PURITY])
    told = {"parameters": {"x": 0, "y": 0}, "values": {"yield": 5, "purity": 90}, "censored": {"yield": "below"}}
    calls.post("/observations", observations=[told])
    taken_back = calls.patch("/trials/0", values={"purity": None})
    assert (taken_back["unmeasured"], taken_back["censored"]) == (["purity"], {"yield": "below"})
    checked(server.http.post(f"/v1/experiments:import?name={calls.name}-2", json=calls.get("/export")), 201)
    assert checked(server.http.get(f"{calls.path}-2/trials/0")) == taken_back
    measured = calls.patch("/trials/0", values={"yield": 3})
    assert measured["censored"] is None and measured["corrections"][-1]["censored"] == {"yield": "below"}
    calls.patch("/trials/0", status=422, censored={"purity": "above"})


def test_a_value_outside_the_possible_range_is_refused(server):
    calls = Calls(server, objectives=[YIELD])
    trial = calls.one(wait=0)
    assert "above its `high` of 100" in calls.tell(trial, 850, status=422)["detail"]
    calls.post("/observations", status=422, observations=[{"parameters": {"x": 0, "y": 0}, "value": -1}])
    calls.tell(trial, 100)
    calls.patch(f"/trials/{trial['id']}", status=422, value=100.5)


@pytest.mark.parametrize(
    "objective",
    [{"direction": "target"}, {"target": 7}, {"low": 1, "high": 1}, {"direction": "target", "target": 7, "high": 5}],
)
def test_an_objective_that_contradicts_itself_is_refused(server, name, objective):
    definition = {"name": name, "parameters": [{"name": "x", "type": "int", "low": 0, "high": 9}]}
    checked(server.http.post("/v1/experiments", json=definition | {"objectives": [objective]}), 422)


def test_the_best_and_the_front_go_by_the_distance_from_a_target(server):
    calls = Calls(server, objectives=[{"name": "pH", "direction": "target", "target": 7.4}, PURITY])
    told = [(6, 90), (7.5, 80), (9, 85), (7.1, 70)]
    rows = [{"parameters": {"x": ph / 9, "y": 0}, "values": {"pH": ph, "purity": purity}} for ph, purity in told]
    calls.post("/observations", observations=rows)
    assert [each["values"]["pH"] for each in calls.get("/best", wait=0)["pareto"]] == [7.5, 6]


@pytest.mark.parametrize(
    ("op", "bound", "side", "verdict"),
    [
        *[("<=", 5, "below", True), ("<=", 2, "below", None), (">=", 5, "below", False), (">=", 2, "below", None)],
        *[(">=", 5, "above", True), (">=", 8, "above", None), ("<=", 5, "above", False), ("<=", 8, "above", None)],
    ],
)
def test_a_censored_five_settles_a_constraint_only_from_beyond_its_bound(op, bound, side, verdict):
    assert OutcomeConstraint(metric="m", op=op, bound=bound).verdict({"m": 5}, {"m": side}) is verdict
