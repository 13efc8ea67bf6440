import itertools
import math
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.calls import GRID, Calls, X, Y, bowl, checked
from tests.servers import Server, wait_until

LATTICE = [{"x": x, "y": y} for x in (-2, -0.7, 0.7, 2) for y in (-2, 0, 2)]


def test_asking_and_telling_finds_the_optimum(each_server):
    experiment = Calls(each_server)
    trials = experiment.run(20)
    assert (trials[0]["source"], trials[-1]["source"]) == ("initial", "model")
    assert [trial["observations_seen"] for trial in trials] == list(range(20))
    assert not any(trial["stale"] for trial in trials)
    best = experiment.get("/best", wait=100)
    assert best["observed"] == min(trials, key=lambda trial: trial["values"]["value"])
    assert best["observed"]["values"]["value"] < 0.01
    assert bowl(best["recommended"]["parameters"]) < 0.01
    assert (best["observations_seen"], best["stale"]) == (20, False)


def test_maximising_a_log_parameter_reaches_its_bound_and_every_point_can_be_told_back(server):
    parameters = [
        {"name": "lr", "type": "float", "low": 1e-4, "high": 0.2, "log": True},
        {"name": "drop", "type": "float", "low": 0.1, "high": 0.5, "step": 0.1},
        {"name": "n", "type": "int", "low": 2, "high": 64, "step": 2, "log": True},
        {"name": "batch", "type": "ordinal", "values": [16, 32, 128]},
        {"name": "c", "type": "categorical", "values": ["a", 1, True, 0.5]},
    ]
    experiment = Calls(server, parameters, objectives=[{"direction": "maximize"}])
    points = [trial["parameters"] for trial in experiment.run(20, lambda point: math.log(point["lr"]))]
    assert max(point["lr"] for point in points) == 0.2
    assert {point["drop"] for point in points} <= {0.1, 0.2, 0.3, 0.4, 0.5}
    assert all(type(point["n"]) is int for point in points)
    assert [trial["parameters"] for trial in experiment.observe(points, lambda _: 0)] == points


def test_one_seed_repeats_exactly_whatever_the_pauses_and_reads(each_server):
    hasty = [trial["parameters"] for trial in Calls(each_server).run(10)]
    slow = Calls(each_server)
    for index, expected in enumerate(hasty):
        trial = slow.one()
        assert trial["parameters"] == expected
        slow.tell(trial, bowl(expected))
        if index % 3 == 0:
            slow.get("/best", wait=100)
            time.sleep(0.7)  # Long enough for the reserve to be refilled.


def test_a_restart_continues_the_experiment_as_if_nothing_had_happened(server, database_url, tmp_path):
    expected = [trial["parameters"] for trial in Calls(server).run(10)]
    # A fresh process has another hash seed, which no database affects.
    with Server(database_url, tmp_path, fresh="sqlite" in database_url, compute_processes=1) as own:
        experiment = Calls(own)
        experiment.run(7)
        running = experiment.one()
        own.kill()
        own.program = server.program
        own.start()
        experiment.tell(running, bowl(running["parameters"]))
        experiment.run(2)
        assert [trial["parameters"] for trial in experiment.trials()] == expected


def test_a_grid_is_exhausted_on_the_tenth_ask(each_server):
    experiment = Calls(each_server, GRID)
    trials = experiment.run(9, lambda point: point["a"] * point["b"])
    assert len({tuple(trial["parameters"].values()) for trial in trials}) == 9
    assert not any(trial["source"] == "fallback" for trial in trials)
    assert experiment.ask() == experiment.ask(wait=0) == {"trials": [], "done": "exhausted", "retry_after": None}
    assert experiment.get()["state"] == "done"


@pytest.mark.parametrize("wait", [0, 100])
def test_simultaneous_asks_share_out_a_grid(each_server, wait):
    experiment = Calls(each_server, GRID)
    with ThreadPoolExecutor(14) as threads:
        replies = list(threads.map(lambda _: experiment.ask(wait=wait), range(14)))
    points = sorted(tuple(trial["parameters"].values()) for reply in replies for trial in reply["trials"])
    assert points == list(itertools.product((1, 2, 3), repeat=2))
    assert [reply["done"] for reply in replies].count("exhausted") == 5


def test_repeats_can_be_allowed(server):
    assert len(Calls(server, GRID, allow_repeats=True).run(12, lambda point: point["a"])) == 12


def test_simultaneous_asks_get_different_points_from_the_model(each_server):
    experiment = Calls(each_server)
    experiment.observe(LATTICE)
    with ThreadPoolExecutor(8) as threads:
        trials = [
            trial for reply in threads.map(lambda n: experiment.ask(count=n), [1, 2] * 4) for trial in reply["trials"]
        ]
    assert len(trials) == 12
    assert {(trial["source"], trial["observations_seen"]) for trial in trials} == {("model", 12)}
    pairs = itertools.combinations([list(trial["parameters"].values()) for trial in trials], 2)
    assert min(math.dist(*pair) for pair in pairs) > 1e-3


def test_asks_never_overrun_the_budget_and_imports_are_free(each_server):
    experiment = Calls(each_server, max_trials=7)
    experiment.observe(LATTICE)
    with ThreadPoolExecutor(12) as threads:
        replies = list(threads.map(lambda index: experiment.ask(count=2, wait=index % 2 * 100), range(12)))
    assert sorted(trial["id"] for reply in replies for trial in reply["trials"]) == list(range(12, 19))
    assert all(reply["done"] == "budget" for reply in replies if len(reply["trials"]) < 2)


def test_a_cost_budget_counts_running_trials(server):
    experiment = Calls(server, max_cost=100)
    experiment.patch(paused=True)
    experiment.post("/queue", points=LATTICE)
    experiment.patch(paused=False)
    experiment.tell(experiment.one(), 1.0, cost=30)
    reply = experiment.ask(count=10)
    assert (len(reply["trials"]), reply["done"]) == (3, "budget")
    assert experiment.get()["cost_spent"] == 120


def test_an_ask_that_does_not_wait_is_served_from_the_reserve(each_server):
    experiment = Calls(each_server)
    experiment.observe(LATTICE)
    experiment.get("/model", wait=100)

    def served_from_reserve():
        time.sleep(1)
        return all(trial["source"] == "model" for trial in experiment.ask(wait=0, count=3)["trials"])

    wait_until(served_from_reserve)


def test_a_fallback_says_why(each_server):
    experiment = Calls(each_server)
    experiment.observe(LATTICE)
    trials = experiment.ask(wait=0, count=30)["trials"]
    assert len({tuple(trial["parameters"].values()) for trial in trials}) == 30
    assert (trials[-1]["source"], trials[-1]["stale"]) == ("fallback", True)
    assert "wait = 0" in trials[-1]["fallback_reason"]


def test_fixed_values_hold_for_that_ask_alone(each_server):
    experiment = Calls(each_server)
    experiment.observe(LATTICE)
    held = experiment.ask(count=4, fixed={"y": 1.5})["trials"]
    assert [(trial["parameters"]["y"], trial["source"]) for trial in held] == [(1.5, "model")] * 4
    assert experiment.one(wait=0, fixed={"x": -1})["parameters"]["x"] == -1
    assert experiment.one()["parameters"]["y"] != 1.5


def test_an_exhausted_slice_does_not_end_the_experiment(server):
    experiment = Calls(server, GRID)
    reply = experiment.ask(count=4, fixed={"a": 2})
    assert (len(reply["trials"]), reply["done"]) == (3, "fixed_exhausted")
    assert experiment.get()["done"] is None
    leased = experiment.ask(count=3, fixed={"a": 1}, lease_seconds=600)["trials"]
    assert experiment.ask(fixed={"a": 2}) == {"trials": [], "done": "fixed_exhausted", "retry_after": None}
    assert experiment.ask(fixed={"a": 1}) == {"trials": [], "done": None, "retry_after": 1}
    for trial in leased:
        experiment.tell(trial, 1)
    reply = experiment.ask(count=4, fixed={"a": 3})
    assert (len(reply["trials"]), reply["done"], experiment.get()["done"]) == (3, "exhausted", "exhausted")


def test_queued_points_run_next_in_order(each_server):
    experiment = Calls(each_server)
    queued = experiment.post("/queue", points=LATTICE[:3], metadata={"by": "hand"})["queue"]
    checked(each_server.http.delete(f"{experiment.path}/queue/{queued[1]['id']}"), 204)
    assert [each["parameters"] for each in experiment.get("/queue")["queue"]] == [LATTICE[0], LATTICE[2]]
    trials = experiment.ask(count=3)["trials"]
    assert [trial["parameters"] for trial in trials[:2]] == [LATTICE[0], LATTICE[2]]
    assert [trial["source"] for trial in trials] == ["queued", "queued", "initial"]
    assert trials[0]["metadata"] == {"by": "hand"}


def test_an_imported_point_is_not_suggested_though_it_was_in_reserve(server):
    experiment = Calls(server, GRID)
    experiment.get("/model", wait=100)
    experiment.observe([{"a": a, "b": b} for a in (1, 2, 3) for b in (1, 2, 3)][1:], lambda _: 1)
    assert [trial["parameters"] for trial in experiment.ask(count=5, wait=0)["trials"]] == [{"a": 1, "b": 1}]


def test_the_same_tell_counts_once_and_another_is_a_conflict(each_server):
    experiment = Calls(each_server)
    trial = experiment.one(wait=0)
    told = experiment.tell(trial, values={"value": 1, "accuracy": 0.9}, sem=0.1, cost=3)
    assert (told["values"], told["sem"], told["cost"]) == ({"value": 1, "accuracy": 0.9}, {"value": 0.1}, 3)
    assert experiment.tell(trial, values={"accuracy": 0.9, "value": 1.0}) == told
    assert "PATCH" in experiment.tell(trial, 2.0, status=409)["detail"]
    experiment.tell(trial, state="failed", status=409)
    assert experiment.trials() == [told]


def test_a_failure_is_told_once_too(each_server):
    experiment = Calls(each_server)
    trial = experiment.one(wait=0)
    failed = experiment.tell(trial, state="failed", reason="out of memory")
    assert experiment.tell(trial, state="failed") == failed
    experiment.tell(trial, 1.0, status=409)
    assert experiment.trials(state="failed") == [failed]
    assert experiment.trials(state="completed") == []
    assert experiment.get("/best")["observed"] is None


def test_a_stopped_trial_never_passes_for_a_finished_one(each_server):
    experiment = Calls(each_server)
    trial = experiment.one(wait=0)
    experiment.tell(trial, state="stopped", reason="too slow")
    told = experiment.tell(trial, 0.5)
    assert (told["state"], told["values"], told["reason"]) == ("stopped", {"value": 0.5}, "too slow")
    assert experiment.get()["best_values"] is None


def test_a_tell_may_give_the_parameters_really_used(server):
    experiment = Calls(server)
    trial = experiment.one(wait=0)
    told = experiment.tell(trial, 1.0, parameters={"x": 0.25})
    assert told["parameters"] == trial["parameters"] | {"x": 0.25}
    assert told["suggested_parameters"] == trial["parameters"]
    assert experiment.tell(trial, 1.0, parameters={"x": 0.25}) == told


def test_a_point_outside_the_space_can_be_kept(server):
    experiment = Calls(server)
    experiment.observe(LATTICE)
    experiment.post("/observations?outside=keep", observations=[{"parameters": {"x": 3, "y": 0}, "value": -1}])
    trial = experiment.one()
    assert (trial["source"], trial["observations_seen"]) == ("model", 13)
    assert trial["parameters"]["x"] <= 2


def test_a_value_within_rounding_of_a_step_is_that_step(server):
    experiment = Calls(server, [X | {"low": 0.1, "high": 0.5, "step": 0.1}])
    assert experiment.observe([{"x": 0.1 + 0.2}], lambda _: 1)[0]["parameters"] == {"x": 0.3}


def test_a_correction_keeps_the_old_value_and_reaches_the_model(each_server):
    experiment = Calls(each_server)
    experiment.observe(LATTICE)
    (typo,) = experiment.observe([{"x": 2, "y": 1}], lambda _: -625)
    route = f"/trials/{typo['id']}"
    corrected = experiment.patch(route, value=6.25, reason="mistyped")
    assert [record["values"] for record in corrected["corrections"]] == [{"value": -625}]
    assert experiment.patch(route, value=6.25, metadata={"checked": True})["corrections"] == corrected["corrections"]
    assert experiment.get("/best", wait=100)["observed"]["id"] != typo["id"]
    assert experiment.patch(route, state="discarded")["values"] == {"value": 6.25}
    assert experiment.counts() == {"completed": 12, "discarded": 1}
    assert experiment.get("/model", wait=100)["observations_seen"] == 12
    assert len(experiment.patch(route, state="completed")["corrections"]) == 3


def test_a_running_trial_takes_metadata_but_no_correction(server):
    experiment = Calls(server)
    route = f"/trials/{experiment.one(wait=0, metadata={'a': 1})['id']}"
    assert experiment.patch(route, metadata={"b": 2})["metadata"] == {"a": 1, "b": 2}
    experiment.patch(route, 409, value=1)


def test_predictions_are_in_the_users_units(each_server):
    experiment = Calls(each_server, objectives=[{"name": "cost"}])
    body = {"points": [{"x": 0.3, "y": -0.8}], "wait": 100}
    assert "Tell a result first" in experiment.post("/predict", 409, **body)["detail"]
    experiment.observe(
        [{"x": x / 1.5, "y": y / 1.5} for x in range(-3, 4) for y in range(-3, 4)], lambda p: 1e4 + 50 * bowl(p)
    )
    reply = experiment.post("/predict", **body)
    cost = reply["predictions"][0]["cost"]
    assert cost["mean"] == pytest.approx(1e4 + 50 * 0.08, abs=3)
    assert cost["lower"] < cost["mean"] < cost["upper"]
    model = experiment.get("/model")
    assert (model["kind"], model["observations_seen"], reply["observations_seen"]) == ("gp", 49, 49)


def test_the_recommendation_sees_through_one_lucky_replicate(server):
    experiment = Calls(server, [X | {"step": 1}, Y | {"low": 0, "high": 0}])
    noise = itertools.cycle([0.3, -0.2, 0.1, -0.3, 0.2, -0.1, 0])
    experiment.observe([{"x": x, "y": 0} for x in range(-2, 3)] * 8, lambda point: point["x"] ** 2 + next(noise))
    experiment.observe([{"x": 1, "y": 0}], lambda _: -0.4)
    best = experiment.get("/best", wait=100)
    assert (best["observed"]["parameters"]["x"], best["recommended"]["parameters"]["x"]) == (1, 0)


def test_a_range_of_ten_floats_is_exhausted_after_ten_trials(server):
    experiment = Calls(server, [X | {"low": 1000, "high": 1000.000000000001}])
    told = experiment.run(10, lambda point: (point["x"] - 1000) * 1e12)
    assert len({trial["parameters"]["x"] for trial in told}) == 10
    assert experiment.ask()["done"] == "exhausted"


def test_the_model_keeps_to_a_constraint_on_a_conditional_parameter(server):
    second = {"name": "second", "type": "categorical", "values": [False, True]}
    rule = {"weights": {"x": 1, "y": 1}, "op": "<=", "bound": 1}
    experiment = Calls(server, [second, X, Y | {"low": 0.5, "when": {"second": [True]}}], parameter_constraints=[rule])
    told = experiment.run(12, lambda point: -point["x"] - point.get("y", 0) / 2)
    assert all(trial["parameters"]["x"] + trial["parameters"].get("y", 0) <= 1 for trial in told)
    assert told[-1]["source"] == "model"
    assert experiment.get("/best")["observed"]["parameters"] == {"second": False, "x": pytest.approx(1, abs=0.01)}
    assert "breaks" in experiment.post("/queue", 422, points=[{"second": True, "x": 0.9, "y": 0.5}])["detail"]
