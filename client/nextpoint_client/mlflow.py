"""Trials as MLflow's runs. Needs the `mlflow` extra."""

from __future__ import annotations

import re
import threading
import time
from datetime import datetime

from nextpoint_client.errors import needing
from nextpoint_client.experiment import Experiment
from nextpoint_client.trial import Trial

with needing("MLflow", "mlflow"):
    import mlflow
    from mlflow.entities import Metric, Param, Run

_STATUSES = {"completed": "FINISHED", "failed": "FAILED"}


class MLflowCallback:
    """For `optimize(callbacks=[...])`: logs each trial as a child of the active run.

    With no run active, the parent is a run named after the experiment, which later workers find again. It lies in
    the MLflow experiment `experiment_name`, or in one that is also named after nextpoint's.
    """

    def __init__(self, experiment_name: str | None = None) -> None:
        self._experiment_name = experiment_name
        self._parents: dict[str, Run] = {}
        self._lock = threading.Lock()

    def __call__(self, experiment: Experiment, trial: Trial) -> None:
        client = mlflow.MlflowClient()
        parent = (mlflow.active_run() or self._parent(client, experiment)).info
        tags = {
            "mlflow.parentRunId": parent.run_id,
            "nextpoint.experiment": experiment.name,
            "nextpoint.trial": str(trial.id),
            "nextpoint.state": trial.state,
        } | ({"nextpoint.reason": trial.reason} if trial.reason else {})
        start, end = _milliseconds(trial.created_at), _milliseconds(trial.finished_at)
        run = client.create_run(parent.experiment_id, start, tags, f"trial {trial.id}").info.run_id
        last = trial.last_report
        values = trial.values or (last.values if last else {})
        step = last.step if last else 0
        client.log_batch(
            run,
            [Metric(_key(name), value, end, step) for name, value in values.items() if value is not None],
            [Param(_key(name), str(value)) for name, value in trial.parameters.items()],
        )
        client.set_terminated(run, _STATUSES.get(trial.state, "KILLED"), end)

    def _parent(self, client: mlflow.MlflowClient, experiment: Experiment) -> Run:
        with self._lock:
            if experiment.name not in self._parents:
                name, uid = self._experiment_name or experiment.name, experiment.status().uid
                found = client.get_experiment_by_name(name)
                home = found.experiment_id if found else client.create_experiment(name)
                runs = client.search_runs([home], f"tags.`nextpoint.uid` = '{uid}'", max_results=1)
                run = (
                    runs[0] if runs else client.create_run(home, tags={"nextpoint.uid": uid}, run_name=experiment.name)
                )
                client.set_terminated(run.info.run_id)  # No worker knows that it is the last.
                self._parents[experiment.name] = run
            return self._parents[experiment.name]


def _key(name: str) -> str:
    """MLflow takes few signs in a name, and makes a path of it."""
    return re.sub(r"[^\w. /-]|(?<![^/])[./]|/$", "_", name)[:250]


def _milliseconds(moment: datetime | None) -> int:
    return round(1000 * (moment.timestamp() if moment else time.time()))
