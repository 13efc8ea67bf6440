import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.calls import GRID, Calls, X, Y, checked


def create(server, status, **definition):
    return checked(server.http.post("/v1/experiments", json=definition), status)


def test_only_a_name_and_parameters_are_needed(each_server, name):
    created = create(each_server, 201, name=name, parameters=[X])
    assert created["objectives"] == [{"name": "value", "direction": "minimize", "threshold": None}]
    assert isinstance(created["seed"], int)
    assert created["state"] == "active"
    assert created["created_at"].endswith("Z")
    assert create(each_server, 200, name=name, parameters=[X])["uid"] == created["uid"]


def test_only_the_fields_sent_are_compared(each_server):
    experiment = Calls(each_server, max_trials=9, objectives=[{"name": "score", "direction": "maximize"}])
    create(each_server, 200, name=experiment.name, parameters=[Y, X], objectives=[{"name": "score"}])


@pytest.mark.parametrize(
    ("change", "pointer", "words"),
    [
        ({"max_trials": 10}, "/max_trials", "is 9 there and 10 here"),
        ({"parameters": [X, Y | {"high": 3}]}, "/parameters/1/high", "is 2.0 there and 3.0 here"),
        ({"parameters": [X]}, "/parameters", '["x", "y"] there and ["x"] here'),
        ({"objectives": [{"direction": "maximize"}]}, "/objectives/0/direction", "minimize"),
    ],
)
def test_another_definition_is_a_conflict_that_names_the_difference(server, change, pointer, words):
    problem = create(server, 409, **Calls(server, max_trials=9).definition | change)
    assert problem["errors"][0]["pointer"] == pointer
    assert words in problem["detail"]


def test_true_and_one_are_different_choices(server):
    experiment = Calls(server, [{"name": "c", "type": "categorical", "values": [True, "a"]}])
    create(server, 409, name=experiment.name, parameters=[{"name": "c", "type": "categorical", "values": [1, "a"]}])


def test_workers_that_start_together_create_it_once(each_server, name):
    body = {"name": name, "parameters": [X]}
    with ThreadPoolExecutor(16) as threads:
        replies = list(threads.map(lambda _: each_server.http.post("/v1/experiments", json=body), range(16)))
    assert sorted(reply.status_code for reply in replies) == [200] * 15 + [201]
    assert len({reply.json()["uid"] for reply in replies}) == 1


def test_a_list_comes_in_pages(each_server):
    names = {Calls(each_server).name for _ in range(5)}
    seen, query = [], {"limit": 4}
    while query.get("cursor", "") is not None:
        page = checked(each_server.http.get("/v1/experiments", params=query))
        seen += [experiment["name"] for experiment in page["experiments"]]
        query["cursor"] = page["next"]
    assert names <= set(seen)
    assert len(seen) == len(set(seen))


def test_trial_ids_are_not_reused_after_a_delete(each_server):
    old = Calls(each_server)
    trial = old.one(wait=0)
    checked(each_server.http.delete(old.path), 204)
    old.get(status=404)
    new = Calls(each_server, name=old.name)
    assert new.created["uid"] != old.created["uid"]
    assert new.one(wait=0)["id"] == trial["id"] + 1
    new.tell(trial, 1.0, status=404)


def test_json_is_read_under_curls_default_content_type(server, name):
    body = json.dumps({"name": name, "parameters": [X]})
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    checked(server.http.post("/v1/experiments", content=body, headers=form), 201)
    assert len(checked(server.http.post(f"/v1/experiments/{name}/ask"))["trials"]) == 1


def test_any_text_survives_storage(each_server):
    odd = "é 😀 '\"; DROP TABLE trials; --\\u0000"
    experiment = Calls(each_server, [{"name": odd, "type": "categorical", "values": [odd]}])
    trial = experiment.one(wait=0, worker=odd, metadata={"z": "\0", "a": [1, None]})
    stored = experiment.get(f"/trials/{trial['id']}")
    assert (stored["parameters"], stored["worker"]) == ({odd: odd}, odd)
    assert list(stored["metadata"].items()) == [("z", "\0"), ("a", [1, None])]


def test_the_budget_can_be_raised_and_the_first_definition_still_joins(each_server):
    experiment = Calls(each_server, max_trials=1)
    experiment.tell(experiment.one(wait=0), 1.0)
    assert (experiment.ask(wait=0)["done"], experiment.get()["state"]) == ("budget", "done")
    assert experiment.patch(max_trials=2)["state"] == "active"
    experiment.one(wait=0)
    assert create(each_server, 200, **experiment.definition)["max_trials"] == 2
    assert experiment.patch(max_trials=None)["max_trials"] is None


def test_a_narrowed_range_keeps_past_results_and_running_trials(each_server):
    experiment = Calls(each_server)
    experiment.observe([{"x": x / 2, "y": y} for x in range(-4, 2) for y in (-1, 1)])
    experiment.post("/queue", points=[{"x": -1.9, "y": 0}])
    running = experiment.one()
    experiment.patch(parameters=[X | {"low": 1}, Y])
    experiment.tell(running, 9.0, parameters=running["parameters"])
    trial = experiment.one()
    assert trial["parameters"]["x"] >= 1
    assert (trial["source"], trial["observations_seen"]) == ("model", 13)


def test_an_added_parameter_needs_and_gets_its_past_value(each_server):
    experiment = Calls(each_server)
    experiment.observe([{"x": 0, "y": 0}])
    running = experiment.one(wait=0)
    wider = [X, Y, {"name": "opt", "type": "categorical", "values": ["adam", "sgd"]}]
    assert experiment.patch(status=422, parameters=wider)["errors"][0]["pointer"] == "/past_values/opt"
    experiment.patch(parameters=wider, past_values={"opt": "sgd"})
    experiment.tell(running, 1.0, parameters=running["parameters"])
    assert [trial["parameters"]["opt"] for trial in experiment.trials()] == ["sgd", "sgd"]
    assert experiment.one()["parameters"].keys() == {"x", "y", "opt"}


def test_an_added_choice_revives_an_exhausted_experiment(server):
    choice = {"name": "c", "type": "categorical", "values": ["a"]}
    experiment = Calls(server, [choice])
    assert experiment.ask(count=2)["done"] == "exhausted"
    experiment.patch(parameters=[choice | {"values": ["a", "b"]}])
    assert experiment.one()["parameters"] == {"c": "b"}


def test_a_turned_direction_changes_the_best(server):
    experiment = Calls(server, GRID)
    experiment.observe([{"a": 1, "b": 1}, {"a": 3, "b": 1}], lambda point: point["a"])
    assert experiment.get()["best_values"] == {"value": 1}
    assert experiment.patch(objectives=[{"direction": "maximize"}])["best_values"] == {"value": 3}


def test_a_running_trial_need_not_tell_a_metric_that_was_constrained_later(server):
    experiment = Calls(server)
    before = experiment.one(wait=0)
    experiment.patch(outcome_constraints=[{"metric": "ms", "op": "<=", "bound": 5}])
    after = experiment.one(wait=0)
    experiment.tell(before, 1.0)
    assert experiment.tell(after, 1.0, status=422)["errors"][0]["pointer"] == "/values/ms"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"parameters": [X]}, "'y' cannot be removed"),
        ({"parameters": [X | {"type": "int"}, Y]}, "whole number"),
        ({"parameters": [X, Y | {"low": 1, "log": True}]}, "above 0"),
        ({"objectives": [{"name": "loss"}]}, "names cannot change"),
        ({"parameters": None}, "cannot be null"),
        ({"integral": {}}, "cannot be switched"),
        ({"name": "other"}, "not a known field"),
    ],
)
def test_an_edit_that_would_orphan_results_changes_nothing(server, edit, words):
    experiment = Calls(server)
    experiment.observe([{"x": 0.5, "y": -1}])
    assert words in experiment.patch(status=422, max_trials=5, **edit)["detail"]
    assert experiment.get()["max_trials"] is None


def test_a_paused_experiment_takes_tells_and_hands_out_nothing(each_server):
    experiment = Calls(each_server)
    trial = experiment.one(wait=0)
    assert experiment.patch(paused=True)["state"] == "paused"
    assert experiment.ask() == {"trials": [], "done": None, "retry_after": 5}
    experiment.tell(trial, 1.0)
    experiment.patch(paused=False)
    experiment.one()
