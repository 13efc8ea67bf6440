"""A whole experiment out of one server and into another."""

import copy
import json

import pytest

from tests.api.calls import Calls, X, Y, checked


@pytest.fixture
def lived(server):
    """An experiment with one of everything that can be stored."""
    calls = Calls(server, max_trials=50)
    calls.observe([{"x": index / 4, "y": -index / 5} for index in range(7)])
    calls.run(2)
    first, second, third, _ = calls.ask(count=4, worker="gpu-1", metadata={"host": "é"})["trials"]
    calls.post(f"/trials/{first['id']}/report", step=2, value=3)
    calls.post(f"/trials/{first['id']}/report", step=1, value=4)
    calls.tell(first, 2, sem=0.1, cost=7, parameters={"x": 0.125})
    calls.tell(second, state="failed", reason="out of memory")
    calls.tell(third, state="abandoned")
    calls.patch("/trials/1", value=9)
    calls.patch("/trials/2", state="discarded")
    calls.patch(parameters=[X | {"high": 1}, Y, X | {"name": "z"}], past_values={"z": 0}, paused=True)
    calls.post("/queue", points=[{"x": 0, "y": 1, "z": 1}], metadata={"why": "a hunch"})
    return calls


def bring(server, archive, status=201, **query):
    return checked(server.http.post("/v1/experiments:import", content=json.dumps(archive), params=query), status)


def everything(calls):
    queue = [(each["parameters"], each["retry_of"]) for each in calls.get("/queue")["queue"]]
    experiment = calls.get() | {"updated_at": None, "advice": None, "cost_spent": round(calls.get()["cost_spent"], 3)}
    return experiment, calls.trials(), calls.get("/curves"), queue


def test_an_experiment_moves_from_sqlite_to_postgres_and_goes_on(lived, postgres_server):
    before = everything(lived)
    bring(postgres_server, lived.get("/export"))
    moved = copy.copy(lived)
    moved.http = postgres_server.http
    assert everything(moved) == before
    checked(postgres_server.http.post("/v1/experiments", json=lived.definition), 200)
    moved.tell({"id": 12}, 1.0)
    moved.patch(paused=False)
    trials = moved.ask(count=3)["trials"]
    assert [trial["id"] for trial in trials] == [13, 14, 15]
    assert "queued" in [trial["source"] for trial in trials] and trials[-1]["source"] == "model"


def test_a_deleted_experiment_comes_back_with_its_ids_and_another_gets_new_ones(server, lived):
    before, archive = everything(lived), lived.get("/export")
    assert "?name=" in bring(server, archive, 409)["detail"]
    checked(server.http.delete(lived.path), 204)
    bring(server, archive)
    assert everything(lived) == before

    other = Calls(server)
    other.observe([{"x": 0, "y": 0}] * 3)
    checked(server.http.delete(other.path), 204)
    assert bring(server, archive, name=other.name)["uid"] != archive["uid"]
    assert [trial["id"] for trial in other.trials()] == list(range(3, 16))


def test_a_damaged_archive_is_refused_whole(server, lived, name):
    damages = {
        "/version": lambda archive: archive.update(version=2),
        "/trials/3/id": lambda archive: archive["trials"][3].update(id=4),
        "/trials/3/parameters/x": lambda archive: archive["trials"][3]["parameters"].pop("x"),
        "/trials/3/values/value": lambda archive: archive["trials"][3].update(values=None),
        "/engine_state": lambda archive: archive.update(engine_state={"fits": float("nan")}),
    }
    for where, damage in damages.items():
        archive = lived.get("/export")
        damage(archive)
        assert bring(server, archive, 422, name=name)["errors"][0]["pointer"] == where
    checked(server.http.get(f"/v1/experiments/{name}"), 404)
