"""Unchanged Optuna objectives on a live server."""

import json
import math
import pickle
import subprocess
import sys

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from nextpoint import Client, NextpointSampler, import_study
from nextpoint.client.optuna import limits
from nextpoint.client.optuna.conditions import Sighting, with_conditions
from nextpoint.errors import Conflict
from nextpoint.spec import limits as server_limits
from tests.servers import Server, wait_until

optuna.logging.set_verbosity(optuna.logging.ERROR)


@pytest.fixture
def new_study(server, name):
    def create(direction="minimize", pruner=None, storage=None, **options):
        # Without waiting for the model, unless a test is about it.
        sampler = NextpointSampler(server.url, name, **({"seed": 0, "wait": 0} | options))
        return optuna.create_study(sampler=sampler, directions=direction.split(), pruner=pruner, storage=storage)

    return create


@pytest.fixture
def experiment(client, name):
    return client.experiment(name)


def bowl(trial):
    return (trial.suggest_float("x", -2, 2) - 0.5) ** 2 + (trial.suggest_float("y", -2, 2) + 1) ** 2


def space_of(experiment):
    return {parameter["name"]: parameter for parameter in experiment.status().parameters}


def assert_mirrors(experiment, study):
    assert [trial.parameters for trial in experiment.history()] == [trial.params for trial in study.trials]


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_the_model_guides_the_study(new_study, experiment):
    study = new_study("maximize", wait=100)
    study.set_metric_names(["height"])
    study.optimize(lambda trial: -bowl(trial), n_trials=18)
    # Random search gets this close once in about 300 runs.
    assert study.best_value > -1e-3
    assert_mirrors(experiment, study)
    history = experiment.history()
    assert [trial.values for trial in history] == [{"height": trial.value} for trial in study.trials]
    assert [history[0].source, history[-1].source] == ["manual", "model"]
    assert not any(trial.suggested_parameters for trial in history)


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("stored", [[None, [64, 64], "<abs>"], ["<None>", "<(64, 64)>", "<abs>"]], ids=["new", "named"])
def test_none_and_tuples_are_values_unless_the_experiment_names_them(
    new_study, client, experiment, name, declared, stored
):
    choices = [None, (64, 64), abs]
    if stored[0]:
        client.create_experiment(name, [{"name": "layers", "type": "categorical", "values": stored}], seed=0)
    study = new_study(search_space={"layers": CategoricalDistribution(choices)} if declared else None)
    study.optimize(lambda trial: choices.index(trial.suggest_categorical("layers", choices)), n_trials=3)
    assert space_of(experiment)["layers"]["values"] == stored
    told = {trial.values["value"]: trial.parameters["layers"] for trial in experiment.history()}
    assert told == dict(enumerate(stored))


def test_branches_become_conditions(new_study, experiment):
    def objective(trial):
        loss = trial.suggest_float("lr", 1e-4, 1, log=True)
        if trial.suggest_categorical("optimizer", ["adam", "sgd", None]) == "sgd":
            loss += trial.suggest_float("momentum", 0, 1)
        return loss + sum(trial.suggest_int(f"units{i}", 4, 64) for i in range(trial.suggest_int("layers", 1, 3)))

    study = new_study()
    study.optimize(objective, n_trials=20)
    space = space_of(experiment)
    assert space["optimizer"]["values"] == ["adam", "sgd", None]
    assert {name: each["when"] for name, each in space.items() if each["when"]} == {
        "momentum": {"optimizer": ["sgd"]},
        "units1": {"layers": [2, 3]},
        "units2": {"layers": [3]},
    }
    assert None in [trial.params["optimizer"] for trial in study.trials[1:]]
    last = experiment.history()[-5:]
    assert [each.parameters.keys() for each in last] == [trial.params.keys() for trial in study.trials[-5:]]
    assert not any(trial.suggested_parameters for trial in last)


def test_a_branch_on_a_float_leaves_the_parameter_always_active(new_study, experiment):
    def objective(trial):
        return trial.suggest_float("y", 0, 1) if trial.suggest_float("x", -1, 1) < 0 else 2

    study = new_study()
    study.optimize(objective, n_trials=6)
    assert space_of(experiment)["y"]["when"] is None
    for ours, theirs in zip(experiment.history("completed"), study.trials, strict=True):
        assert ours.parameters.keys() == {"x", "y"} and ours.parameters.items() >= theirs.params.items()


def test_a_chance_explanation_gives_way():
    space = {
        "a": {"type": "categorical", "values": [0, 1, 2]},
        "b": {"type": "categorical", "values": [0, 1]},
        "child": {"type": "float"},
    }
    seen = [Sighting({"a": 0, "b": 0, "child": 0.5}, True), Sighting({"a": 1, "b": 1}, True)]
    space = with_conditions(space, seen)
    assert space["child"]["when"] == {"b": [0]}
    seen += [Sighting({"a": 0, "b": 1, "child": 0.1}, True), Sighting({"a": 0}, False)]
    assert with_conditions(space, seen)["child"]["when"] == {"a": [0, 2]}


def test_replaced_values_are_reported_and_the_range_follows(new_study, experiment):
    study = new_study()
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=2)
    study.optimize(lambda trial: trial.suggest_float("x", 20, 30), n_trials=4)
    assert_mirrors(experiment, study)
    history = experiment.history()
    assert history[2].suggested_parameters["x"] <= 1 and history[-1].suggested_parameters is None
    assert [space_of(experiment)["x"][bound] for bound in ("low", "high")] == [20, 30]


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_earlier_added_and_enqueued_trials_arrive_once(server, name, experiment):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(bowl, n_trials=3)
    study.sampler = NextpointSampler(server.url, name, wait=0)
    study.add_trial(optuna.create_trial(params={"x": 0, "y": 0}, distributions=study.trials[0].distributions, value=1))
    for point in ({"x": 0.5, "y": -1}, {"x": 1.5}, {"x": 7}):
        study.enqueue_trial(point)
    study.optimize(bowl, n_trials=3)
    study.sampler = pickle.loads(pickle.dumps(study.sampler))
    study.optimize(bowl, n_trials=1)
    by_number = {trial.metadata["optuna"]["number"]: trial for trial in experiment.history()}
    assert len(experiment.history()) == 8
    assert [by_number[trial.number].parameters for trial in study.trials] == [trial.params for trial in study.trials]
    # The server chose y knowing x.
    assert by_number[5].source != "manual" and by_number[5].suggested_parameters is None


@pytest.mark.parametrize("pruner", [optuna.pruners.MedianPruner(2), optuna.pruners.HyperbandPruner(1, 9)], ids=type)
def test_pruned_trials_are_stopped(new_study, experiment, pruner):
    def objective(trial):
        loss = trial.suggest_float("x", 0, 1)
        for step in range(9):
            trial.report(loss + 1 / (step + 1), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    study = new_study(pruner=pruner)
    study.optimize(objective, n_trials=15)
    states = {TrialState.COMPLETE: "completed", TrialState.PRUNED: "stopped"}
    told = [(trial.state, trial.values["value"]) for trial in experiment.history()]
    assert told == [(states[trial.state], trial.value) for trial in study.trials]
    assert experiment.status().counts.stopped > 0


def test_failures_infinities_and_user_attributes(new_study, experiment):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        trial.set_user_attr("epochs", 3)
        trial.set_user_attr("model", object())
        return [x, math.nan, math.inf][trial.number]

    new_study().optimize(objective, n_trials=4, catch=IndexError)
    history = experiment.history()
    assert [trial.state for trial in history] == ["completed", "failed", "failed", "failed"]
    assert history[0].metadata.keys() == {"epochs", "optuna"}


def test_several_objectives_and_constraints(new_study, experiment):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        trial.set_constraint("size", x - 0.5)
        return x, x

    study = new_study("minimize maximize")
    study.optimize(objective, n_trials=6)
    assert [trial.feasible for trial in experiment.history()] == [trial.params["x"] <= 0.5 for trial in study.trials]
    assert {trial.id for trial in experiment.best(wait=0).pareto} == {trial.number for trial in study.best_trials}


def test_a_given_space_serves_the_first_trial_and_the_budget_ends_the_study(new_study, experiment):
    study = new_study(search_space=dict.fromkeys("xy", FloatDistribution(0, 1)), max_trials=4)
    study.optimize(bowl, n_trials=50)
    assert len(study.trials) == 4 and "manual" not in [trial.source for trial in experiment.history()]
    assert space_of(experiment)["x"]["low"] == 0
    with pytest.raises(Conflict, match="set to minimize, and the study to maximize"):
        new_study("maximize").optimize(bowl, n_trials=1)


def test_a_batch_is_kept_alive_and_told_by_another_sampler(new_study, experiment, server, name):
    study = new_study(search_space=dict.fromkeys("xy", FloatDistribution(-2, 2)), lease_seconds=4)
    batch = [study.ask() for _ in range(3)]
    values = [bowl(trial) for trial in batch]
    first = experiment.trial(0).lease_expires_at
    wait_until(lambda: experiment.trial(0).lease_expires_at != first)
    study.sampler = NextpointSampler(server.url, name)
    for trial, value in zip(batch, values, strict=True):
        study.tell(trial.number, value)
    assert [trial.values["value"] for trial in experiment.history()] == values


def test_a_paused_experiment_holds_the_study(new_study, experiment, monkeypatch):
    study = new_study()
    study.optimize(bowl, n_trials=1)
    experiment.pause()
    monkeypatch.setattr("nextpoint.client.optuna.sampler.time.sleep", lambda _: experiment.resume())
    study.optimize(bowl, n_trials=1)
    assert experiment.trial(1).source != "manual"


def test_a_worker_token_goes_on_in_the_space_that_it_cannot_edit(tmp_path, caplog):
    database = f"sqlite:///{tmp_path}/nextpoint.db"
    command = [sys.executable, "-m", "nextpoint", "token", "create", "w", "--database", database]
    token = subprocess.check_output(command, text=True)
    with Server(database, tmp_path, require_token=True) as guarded:
        study = optuna.create_study(study_name="my study", sampler=NextpointSampler(guarded.url, token=token, wait=0))
        study.optimize(lambda trial: trial.suggest_float("x", -2, 2), n_trials=1)
        study.optimize(bowl, n_trials=2)
        history = Client(guarded.url, token).experiment("my-study").history("completed")
    assert [trial.parameters for trial in history] == [{"x": trial.params["x"]} for trial in study.trials]
    assert caplog.text.count("cannot follow the objective") == 1


WORKER = """
import sys, optuna, nextpoint
url, name, storage = sys.argv[1:]
sampler = nextpoint.NextpointSampler(url, name, wait=0)
study = optuna.create_study(study_name="s", storage=storage or None, sampler=sampler, load_if_exists=True)
print(flush=True)
sys.stdin.read()
study.optimize(lambda trial: trial.suggest_float("x", -2, 2) + trial.suggest_float("y", -2, 2), n_trials=4, n_jobs=2)
"""


def test_processes_share_an_experiment_with_or_without_a_storage(server, name, experiment, tmp_path):
    storage = f"sqlite:///{tmp_path}/optuna.db"
    study = optuna.create_study(study_name="s", storage=storage, sampler=optuna.samplers.RandomSampler(0))
    study.optimize(bowl, n_trials=10)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER, server.url, name, each], **pipes)
        for each in (storage, storage, "")
    ]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    points = [(trial.parameters["x"], trial.parameters["y"]) for trial in experiment.history("completed")]
    assert len(points) == len(set(points)) == len(experiment.history()) == 10 + 3 * 4
    assert set(points) >= {(trial.params["x"], trial.params["y"]) for trial in study.trials}


def test_an_import_adds_only_what_is_new_and_the_sampler_carries_on(client, server, name):
    def objective(trial):
        if trial.number == 2:
            trial.suggest_float("x", -2, 2)
            raise ZeroDivisionError
        return bowl(trial)

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(2):
        study.optimize(objective, n_trials=4, catch=ZeroDivisionError)
        experiment = import_study(study, client, name)
    study.sampler = NextpointSampler(server.url, name, wait=0)
    study.optimize(objective, n_trials=1)
    import_study(study, client, name)
    # Trial 2 failed before it had a y, so it is no point of the space.
    assert [trial.metadata["optuna"]["number"] for trial in experiment.history()] == [0, 1, 3, 4, 5, 6, 7, 8]


def test_the_sampler_knows_the_servers_limits():
    known = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert known == {name: getattr(server_limits, name) for name in known} != {}


def test_what_is_past_the_servers_limits_is_drawn_independently_or_named(new_study, experiment, caplog):
    file = b"caf\xe9.csv".decode(errors="surrogateescape")

    def objective(trial):
        trial.suggest_int("seed", 0, 2**63 - 1)
        trial.suggest_float("huge", -1e200, 0)
        trial.suggest_float(file, 0, 1)
        trial.suggest_float("n" * 257, 0, 1)
        trial.suggest_categorical("data", [file, "a\0", "p" * 5_000, 1e200])
        trial.set_user_attr("read", {file: [file]})
        trial.set_user_attr("deepest", json.loads("[" * 31 + "]" * 31))
        trial.set_user_attr("too deep", json.loads("[" * 32 + "]" * 32))
        return bowl(trial)

    study = new_study()
    study.study_name = file
    study.optimize(objective, n_trials=8)
    history = experiment.history("completed")
    assert [trial.values["value"] for trial in history] == [trial.value for trial in study.trials]
    assert list(space_of(experiment)) == ["data", "x", "y"]
    assert len({trial.params["seed"] for trial in study.trials}) == 8
    assert not any(trial.suggested_parameters for trial in history)
    assert history[-1].metadata.keys() == {"read", "deepest", "optuna"}
    assert history[-1].metadata["read"] == {"caf?.csv": ["caf?.csv"]}
    assert caplog.text == ""


def test_an_import_larger_than_one_body_arrives_whole(client, name):
    # Each letter takes six bytes on the way, and two once it is stored.
    count, notes = 400, {"log": "é" * 16_000}
    assert count * len(json.dumps(notes)) > limits.JSON_BYTES
    study, space = optuna.create_study(), {"x": FloatDistribution(0, count)}
    for index in range(count):
        study.add_trial(optuna.create_trial(params={"x": index}, distributions=space, value=index, user_attrs=notes))
    experiment = import_study(study, client, name)
    assert experiment.status().counts.completed == count
    assert experiment.trial(count - 1).metadata["log"] == notes["log"]
    experiment.delete()
