from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.calls import GRID, Calls, checked
from tests.servers import wait_until


def expired(experiment, **ask):
    """A trial whose lease has run out."""
    trial = experiment.one(wait=0, lease_seconds=0.05, **ask)
    wait_until(lambda: experiment.get(f"/trials/{trial['id']}")["state"] == "abandoned")
    return trial


def test_there_is_no_lease_unless_asked_for(each_server):
    experiment = Calls(each_server)
    trial = experiment.one(wait=0)
    assert experiment.post(f"/trials/{trial['id']}/heartbeat")["lease_expires_at"] is None


def test_heartbeats_and_reports_renew_the_lease(each_server):
    experiment = Calls(each_server)
    trial = experiment.one(wait=0, lease_seconds=600)
    route = f"/trials/{trial['id']}"
    renewed = experiment.post(f"{route}/heartbeat")
    assert renewed["lease_expires_at"] > trial["lease_expires_at"]
    assert experiment.post(f"{route}/report", step=1, value=2.0) == {"stop": False}
    assert experiment.get(route)["lease_expires_at"] > renewed["lease_expires_at"]
    experiment.tell(trial, 1.0)
    experiment.post(f"{route}/heartbeat", 409)


def test_an_abandoned_point_is_offered_again_twice(each_server):
    experiment = Calls(each_server)
    first, second, third, fourth = (expired(experiment) for _ in range(4))
    assert first["parameters"] == second["parameters"] == third["parameters"] != fourth["parameters"]
    assert [trial["retry_of"] for trial in (first, second, third, fourth)] == [None, first["id"], second["id"], None]
    experiment.post(f"/trials/{first['id']}/heartbeat", 409)


def test_an_abandoned_trial_frees_its_place_in_the_budget(each_server):
    experiment = Calls(each_server, max_trials=1)
    trial = experiment.one(wait=0, lease_seconds=600)
    assert experiment.ask() == {"trials": [], "done": None, "retry_after": 1}
    assert experiment.tell(trial, state="abandoned") == experiment.tell(trial, state="abandoned")
    retry = experiment.one()
    assert retry["retry_of"] == trial["id"]
    assert experiment.ask()["done"] == "budget"
    experiment.tell(retry, 1.0)
    experiment.tell(trial, 1.1)
    assert experiment.counts() == {"completed": 2}


def test_a_late_result_is_kept_once_and_cancels_the_retry(each_server):
    experiment = Calls(each_server)
    trial = expired(experiment)
    told = experiment.tell(trial, 1.0)
    assert (told["state"], told["reason"]) == ("completed", None)
    assert experiment.tell(trial, 1.0) == told
    assert experiment.counts() == {"completed": 1}
    assert experiment.one(wait=0)["parameters"] != trial["parameters"]


def test_a_late_result_cancels_the_retry_of_its_retry(server):
    experiment = Calls(server)
    first, _ = expired(experiment), expired(experiment)
    experiment.tell(first, 1.0)
    assert experiment.get("/queue")["queue"] == []


def test_resume_returns_a_workers_own_trials_first(each_server):
    experiment = Calls(each_server)
    running = experiment.one(wait=0, worker="a")
    experiment.one(wait=0, worker="b")
    lapsed = expired(experiment, worker="a")
    trials = experiment.ask(count=3, worker="a", resume=True, lease_seconds=600)["trials"]
    assert [trial["id"] for trial in trials] == [running["id"], lapsed["id"], 3]
    assert all(trial["state"] == "running" and trial["lease_expires_at"] for trial in trials)
    assert trials[2]["parameters"] != lapsed["parameters"]
    assert experiment.counts() == {"running": 4}


def test_resume_leaves_an_expired_trial_that_another_worker_took(each_server):
    experiment = Calls(each_server)
    lapsed = expired(experiment, worker="a")
    assert experiment.one(worker="b")["retry_of"] == lapsed["id"]
    assert experiment.one(wait=0, worker="a", resume=True)["parameters"] != lapsed["parameters"]


def test_resume_does_not_overrun_a_lowered_budget(server):
    experiment = Calls(server)
    experiment.one(wait=0)
    expired(experiment, worker="a")
    experiment.patch(max_trials=1)
    assert experiment.ask(worker="a", resume=True) == {"trials": [], "done": "budget", "retry_after": None}


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/ask", {"count": 2, "wait": 100}),
        ("/ask", {"count": 2, "wait": 0}),
        ("/observations", {"observations": [{"parameters": {"a": 1, "b": 1}, "value": 1}] * 2}),
    ],
)
def test_duplicates_of_one_request_take_effect_once(each_server, route, body):
    experiment = Calls(each_server, GRID)
    with ThreadPoolExecutor(6) as threads:
        replies = list(threads.map(lambda _: experiment.post(route, key="k", **body), range(6)))
    assert replies == [experiment.post(route, key="k", **body)] * 6
    assert len(experiment.trials()) == 2
    assert len(experiment.ask(count=9)["trials"]) == (7 if route == "/ask" else 8)


def test_a_key_belongs_to_one_path_and_one_body(each_server):
    one, other = Calls(each_server), Calls(each_server)
    one.post("/ask", key="k", wait=0)
    assert "another body" in one.post("/ask", 422, key="k", wait=0, count=2)["detail"]
    assert len(other.post("/ask", key="k", wait=0, count=2)["trials"]) == 2


def test_a_refused_request_does_not_use_up_its_key(server):
    experiment = Calls(server)
    experiment.post("/ask", 422, key="k", fixed={"x": 9})
    experiment.post("/ask", key="k", wait=0)


def test_a_replayed_creation_keeps_its_status(each_server, name):
    for _ in range(2):
        body = {"name": name, "parameters": GRID}
        checked(each_server.http.post("/v1/experiments", json=body, headers={"Idempotency-Key": name}), 201)


@pytest.mark.parametrize(("route", "field"), [("", "max_trials"), ("/trials/0", "value")])
def test_a_late_retry_of_a_change_does_not_undo_a_later_one(each_server, route, field):
    experiment = Calls(each_server, GRID)
    experiment.observe([{"a": 1, "b": 1}], lambda _: 1)

    def first_change():
        return each_server.http.patch(experiment.path + route, json={field: 5}, headers={"Idempotency-Key": "k"})

    first = checked(first_change())
    experiment.patch(route, **{field: 7})
    retried = first_change()
    assert (checked(retried), retried.headers["idempotency-replayed"]) == (first, "true")
    now = experiment.get(route)
    assert now.get("values", now)[field] == 7
