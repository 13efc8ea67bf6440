"""Writes the files here with the real tools, Ax 1.3 and Ray 2.61: `python write.py ax` where Ax is installed."""

import math
import os
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent


def loss(lr, layers):
    return (math.log10(lr) + 3) ** 2 + layers / 10


def ax():
    from ax.api.client import Client
    from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig

    client = Client(random_seed=0)
    client.configure_experiment(
        [
            RangeParameterConfig(name="lr", parameter_type="float", bounds=(1e-5, 0.1), scaling="log"),
            RangeParameterConfig(name="layers", parameter_type="int", bounds=(1, 4)),
            ChoiceParameterConfig(name="optimizer", parameter_type="str", values=["adam", "sgd"], is_ordered=False),
        ]
    )
    client.configure_optimization(objective="-loss", outcome_constraints=["latency <= 9"])
    client.configure_generation_strategy(method="random_search")
    for _ in range(10):
        ((index, point),) = client.get_next_trials(1).items()
        values = {"loss": loss(point["lr"], point["layers"]), "latency": 2.5 * point["layers"]}
        if index == 2:
            client.mark_trial_failed(index, failed_reason="out of memory")
        elif index == 4:
            client.mark_trial_abandoned(index)
        elif index == 6:
            client.attach_data(index, values, progression=1)
            client.mark_trial_early_stopped(index)
        elif index < 9:
            client.complete_trial(index, values)
    client.summarize().to_csv(HERE / "ax.csv")


def ray():
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # Loopback only.
    import numpy as np
    import ray
    from ray import tune

    def train(config):
        if config["model"]["layers"] == 4:
            raise MemoryError
        for epoch in range(1, 5):
            tune.report({"val_loss": loss(config["lr"], config["model"]["layers"]) + 1 / epoch, "epoch": epoch})

    # That server asks the clouds' metadata services where it runs, even with usage statistics off.
    ray._private.node.Node.start_api_server = lambda *_, **__: None
    np.random.seed(0)
    ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=10**8)
    space = {"lr": tune.loguniform(1e-5, 0.1), "model": {"layers": tune.grid_search([1, 2, 3, 4])}, "data": "mnist"}
    scheduler = tune.schedulers.ASHAScheduler(max_t=4, reduction_factor=2)
    search = tune.TuneConfig(metric="val_loss", mode="min", num_samples=2, scheduler=scheduler, reuse_actors=True)
    with tempfile.TemporaryDirectory() as folder:
        run = tune.RunConfig(storage_path=folder)
        results = tune.Tuner(train, param_space=space, tune_config=search, run_config=run).fit()
        results.get_dataframe().assign(hostname="node-1").to_csv(HERE / "ray.csv")
        results._experiment_analysis.results_df.assign(hostname="node-1").to_csv(HERE / "ray_analysis.csv")


if __name__ == "__main__":
    {"ax": ax, "ray": ray}[sys.argv[1]]()
