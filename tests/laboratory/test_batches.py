"""Start points, partial queued points, shared settings and contexts, through the service."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.api.calls import Calls, X, Y, bowl, checked

LOT = {"name": "lot", "type": "categorical", "values": ["A", "B"]}
PAST = [{"x": x, "y": y} for x, y in np.random.default_rng(0).uniform(-2, 2, (14, 2)).tolist()]


def points(asked):
    return [trial["parameters"] for trial in asked["trials"]]


def test_every_worker_may_send_the_start_points(each_server, name):
    start = [{"x": 1, "y": 1}, {"y": -0.5}]
    definition = {"name": name, "parameters": [X, Y], "start": start}
    with ThreadPoolExecutor(3) as workers:
        replies = workers.map(lambda _: each_server.http.post("/v1/experiments", json=definition), range(3))
    assert sorted(reply.status_code for reply in replies) == [200, 200, 201]
    path = f"/v1/experiments/{name}"
    asked = checked(each_server.http.post(f"{path}/ask", json={"count": 3, "wait": 100}))
    assert [trial["source"] for trial in asked["trials"]] == ["queued", "queued", "initial"]
    assert points(asked)[0] == start[0] and points(asked)[1]["y"] == -0.5
    checked(each_server.http.post("/v1/experiments", json=definition))
    checked(each_server.http.patch(path, json={"parameters": [X | {"high": 0}, Y], "start": [*start, {"x": -1}]}))
    assert [each["given"] for each in checked(each_server.http.get(f"{path}/queue"))["queue"]] == [{"x": -1}]


def test_the_model_completes_a_partial_point(server):
    calls = Calls(server)
    calls.observe(PAST)
    calls.post("/queue", points=[{"x": 0.45}, {"x": 0.55}, {"x": 2}, {"x": -2}], metadata={"why": "hunch"})
    checked(server.http.post(f"/v1/experiments:import?name={calls.name}-2", json=calls.get("/export")), 201)
    assert checked(server.http.get(f"{calls.path}-2/queue"))["queue"][0]["given"] == {"x": 0.45}
    first = calls.one()
    assert first["parameters"] == {"x": 0.45, "y": pytest.approx(-1, abs=0.15)}
    assert (first["source"], first["metadata"], first["observations_seen"]) == ("queued", {"why": "hunch"}, 14)
    assert calls.one(fixed={"y": 0.25})["parameters"] == {"x": 0.55, "y": 0.25}
    assert [each["x"] for each in points(calls.ask(count=2, wait=0))] == [2, -2]


def test_a_partial_point_switches_its_parameter_on(server):
    calls = Calls(server, [X, LOT, Y | {"when": {"lot": ["B"]}}])
    (queued,) = calls.post("/queue", points=[{"y": 1}])["queue"]
    assert queued["given"] == {"lot": "B", "y": 1}
    calls.post("/queue", 422, points=[{"lot": "A", "y": 1}])
    calls.post("/ask", 422, shared=["y"])
    calls.post("/ask", 422, shared=["z"])


def test_a_batch_shares_one_value_whatever_serves_it(each_server):
    calls = Calls(each_server)

    def shared_y(source, **ask):
        asked = calls.ask(count=4, shared=["y"], **ask)
        assert [trial["source"] for trial in asked["trials"]] == source
        assert len({each["x"] for each in points(asked)}) == 4
        (value,) = {each["y"] for each in points(asked)}
        for trial in asked["trials"]:
            calls.tell(trial, bowl(trial["parameters"]))
        return value

    shared_y(["initial"] * 4)
    shared_y(["fallback"] * 4, wait=0)
    calls.observe(PAST)
    assert shared_y(["model"] * 4) == pytest.approx(-1, abs=0.2)
    calls.post("/queue", points=[{"x": 0, "y": 1.5}, {"x": 0, "y": 1}, {"x": 1}])
    assert shared_y(["queued", "queued", "model", "model"]) == 1.5
    assert shared_y(["queued", "model", "model", "model"]) == 1
    calls.post("/queue", points=[{"x": 0.4}])
    shared_y(["queued", "model", "model", "model"])


def test_the_best_in_a_context_and_a_warning_for_a_surprise(server):
    calls = Calls(server, [X, Y, LOT])
    calls.observe([each | {"lot": lot} for each in PAST for lot in "AB"], lambda at: bowl(at) + (at["lot"] == "B"))
    assert calls.get("/best", wait=100)["recommended"]["parameters"]["lot"] == "A"
    best = calls.get("/best", fixed=json.dumps({"lot": "B"}))
    assert best["observed"]["parameters"]["lot"] == best["recommended"]["parameters"]["lot"] == "B"
    assert best["recommended"]["predictions"]["value"]["mean"] == pytest.approx(1, abs=0.2)
    untried = calls.get("/best", fixed='{"x": 1.25}')
    assert untried["observed"] is None and untried["recommended"]["parameters"]["x"] == 1.25
    for mistake in ("lot=B", '{"lot": "C"}', "[]"):
        assert calls.get("/best", 422, fixed=mistake)["errors"][0]["pointer"].startswith("/fixed")

    usual, mistyped = calls.ask(count=2)["trials"]
    assert calls.tell(usual, bowl(usual["parameters"]) + 0.05 + (usual["parameters"]["lot"] == "B"))["warnings"] == []
    told = calls.tell(mistyped, 85)
    assert told["values"] == {"value": 85} and "value = 85 is far from" in told["warnings"][0]
    assert calls.patch(f"/trials/{told['id']}", value=told["predictions"]["value"]["mean"])["warnings"] == []
