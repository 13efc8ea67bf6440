"""NextpointSearch in a real Tuner."""

import pytest
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from nextpoint.errors import Invalid
from nextpoint_client.ray import NextpointSearch

pytestmark = pytest.mark.timeout(900)
RANDOM = {"acquisition": {"kind": "random"}, "seed": 0}


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        # Even with usage reports and the dashboard off, the API server asks the clouds' metadata services where it is.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        ray.init(address="local", num_cpus=1, num_gpus=0, include_dashboard=False, _node_ip_address="127.0.0.1")
        yield
        ray.shutdown()


def test_the_manuals_example_with_a_scheduler(cluster, client, example, tmp_path, monkeypatch):
    monkeypatch.setattr("ray.tune.experiment.experiment.DEFAULT_STORAGE_PATH", str(tmp_path))
    monkeypatch.setattr("ray.train.constants.DEFAULT_STORAGE_PATH", str(tmp_path))
    exec(example("NextpointSearch("), names := {})
    trials = {trial.metadata["tune"]: trial for trial in client.experiment("tune-demo").history()}
    for result in names["results"]:
        trial = trials.pop(result.metrics["trial_id"])
        assert (trial.parameters, trial.values) == (result.config, {"loss": result.metrics["loss"]})
        assert trial.state == ("completed" if result.metrics["training_iteration"] == 8 else "stopped")
    counts = client.experiment("tune-demo").status().counts
    assert not trials and counts.completed and counts.stopped


def test_a_restored_tuner_goes_on_with_the_same_experiment(cluster, client, name, tmp_path, monkeypatch):
    class Crash(tune.Callback):
        def on_trial_start(self, trials, **_):
            if len(trials) == 3 and not (tmp_path / "crashed").exists():
                (tmp_path / "crashed").touch()
                raise RuntimeError("the driver ends")

    def train(config):
        for step in range(1, 3):
            tune.report({"loss": 1 / (config["n"] - 2) + step})

    monkeypatch.setenv("TUNE_GLOBAL_CHECKPOINT_S", "0")
    monkeypatch.setattr("nextpoint_client.ray.LEASE_SECONDS", 10)
    searcher = NextpointSearch(name=name, **RANDOM)
    scheduler = ASHAScheduler(max_t=2, grace_period=2)
    tuning = tune.TuneConfig(
        "min", "loss", searcher, scheduler, num_samples=9, max_concurrent_trials=1, reuse_actors=True
    )
    running = tune.RunConfig("run", str(tmp_path), callbacks=[Crash()], verbose=0)
    with pytest.raises(Exception, match=r"the driver ends|Ray Tune run failed"):
        tune.Tuner(train, param_space={"n": tune.randint(1, 5)}, tune_config=tuning, run_config=running).fit()
    assert client.experiment(name).status().counts.running == 1

    tune.Tuner.restore(str(tmp_path / "run"), train).fit()
    trials = [trial for trial in client.experiment(name).history() if trial.state != "abandoned"]
    states = sorted((trial.parameters["n"], trial.state) for trial in trials)
    assert states == [(n, "failed" if n == 2 else "completed") for n in range(1, 5)]


@pytest.mark.parametrize(
    "domain",
    [
        tune.randint(2, 5),
        tune.qrandint(2, 5, 1),
        tune.qrandint(3, 12, 4),
        tune.lograndint(1, 4),
        tune.qlograndint(2, 8, 2),
        tune.quniform(0.2, 0.6, 0.1),
        tune.qloguniform(0.5, 2, 0.5),
        tune.choice([None, (1, 2), {"a": 1}, abs, lambda: 1, lambda: 2]),
    ],
    ids=lambda domain: domain.domain_str[:20],
)
def test_a_finite_domain_gives_the_values_that_tune_draws(client, domain):
    searcher = NextpointSearch({"model": {"layers": [7, domain]}, "epochs": 3}, "loss", "min", **RANDOM)
    suggested = []
    while (config := searcher.suggest(trial := str(len(suggested)))) != searcher.FINISHED:
        assert config["epochs"] == 3 and config["model"]["layers"][0] == 7
        suggested.append(config["model"]["layers"][1])
        searcher.on_trial_complete(trial, {"loss": 1})

    def spelled(values):
        return {repr(round(value, 9) if isinstance(value, float) else value) for value in values}

    assert spelled(suggested) == spelled(domain.sample(random_state=seed) for seed in range(300))


def test_a_restored_searcher_tells_the_trial_that_was_running(client, tmp_path):
    first, second = NextpointSearch({"x": tune.uniform(0, 1)}, "loss", "min", **RANDOM), NextpointSearch()
    config = first.suggest("a")
    first.save(tmp_path / "state")
    second.restore(tmp_path / "state")
    second.on_trial_complete("a", {"loss": 3})
    assert [(trial.parameters, trial.values) for trial in first.experiment.history()] == [(config, {"loss": 3})]


def test_several_objectives_a_normal_and_a_dropped_trial(client):
    searcher = NextpointSearch({"x": tune.randn(10, 0.1)}, ["loss", "speed", "size"], ["min", "max", "obs"], **RANDOM)
    assert all(9.6 < searcher.suggest(trial)["x"] < 10.4 for trial in "abc")
    searcher.on_trial_result("b", {"loss": 3, "speed": 1, "training_iteration": 1})
    searcher.on_trial_complete("a", {"loss": 1, "speed": 2, "training_iteration": 5})
    searcher.on_trial_complete("b")
    searcher.on_trial_complete("c")
    assert [trial.state for trial in searcher.experiment.history()] == ["completed", "stopped", "abandoned"]
    assert [goal["direction"] for goal in searcher.experiment.status().objectives] == ["minimize", "maximize"]


@pytest.mark.parametrize(
    "domain", [tune.grid_search([1, 2]), tune.sample_from(lambda _: 1), tune.choice([{"b": tune.uniform(0, 1)}, 2])]
)
def test_what_cannot_be_searched_is_named(domain):
    with pytest.raises(Invalid, match="model/a "):
        NextpointSearch({"model": {"a": domain}})
