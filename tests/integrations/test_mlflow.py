"""MLflowCallback on a real tracking store."""

import mlflow
import pytest

from nextpoint_client.mlflow import MLflowCallback


@pytest.fixture(scope="module", autouse=True)
def store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("mlflow"))
        mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
        yield


def children(parent):
    query = f"tags.mlflow.parentRunId = '{parent.info.run_id}'"
    return mlflow.MlflowClient().search_runs([parent.info.experiment_id], query, order_by=["start_time"])


def test_the_manuals_example_logs_under_the_active_run(client, example):
    exec(example("MLflowCallback"), names := {})
    logged = [(run.data.params, run.data.metrics, run.info.status) for run in children(mlflow.last_active_run())]
    trials = names["experiment"].history()
    assert logged == [({"x": str(trial.parameters["x"])}, trial.values, "FINISHED") for trial in trials] != []


def test_workers_share_a_parent_and_any_name_is_logged(client, name):
    parameters = [{"name": "../size (µm)", "type": "int", "low": 1, "high": 9}]
    experiment = client.create_experiment(name, parameters, objectives=[{"name": "yield, %"}])
    experiment.optimize(lambda **_: 61, 1, callbacks=[MLflowCallback()], progress=False)
    experiment.optimize(lambda **_: 1 / 0, 1, callbacks=[MLflowCallback()], catch=ZeroDivisionError, progress=False)
    (parent,) = mlflow.search_runs(experiment_names=[name], filter_string=f"run_name = '{name}'", output_format="list")
    good, bad = children(parent)
    assert list(good.data.metrics.values()) == [61] and len(good.data.params) == 1
    assert bad.info.status == "FAILED" and "division by zero" in bad.data.tags["nextpoint.reason"]
