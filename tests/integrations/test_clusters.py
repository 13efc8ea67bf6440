"""The recipes' commands under a scheduler's signals, and the manifests against Kubernetes' schemas."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from kubernetes_validate import validate
from ruamel.yaml import YAML

from tests.api.calls import X
from tests.distributions import ROOT
from tests.servers import wait_until

RECIPES = ROOT / "examples/clusters"


def manifests(name):
    return list(YAML(typ="safe").load_all(RECIPES / name))


@pytest.mark.parametrize(
    "manifest", manifests("server.yaml") + manifests("workers.yaml"), ids=lambda each: each["kind"]
)
def test_a_manifest_meets_the_schema(manifest):
    validate(manifest, "1.34", strict=True)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("scheduler", ["slurm", "kubernetes"])
def test_a_task_that_is_started_again_runs_the_point_that_it_lost(client, name, tmp_path, scheduler, ending):
    experiment = client.create_experiment(name, [X], acquisition={"kind": "random"})
    (container,) = manifests("workers.yaml")[0]["spec"]["template"]["spec"]["containers"]
    start = {
        "slurm": ["sh", RECIPES / "slurm_array.sh", name],
        "kubernetes": [name if word == "resnet" else word for word in container["command"]],
    }[scheduler]
    command = [*start, "sh", "-c", "if mkdir started; then sleep 60; fi; echo {x}"]
    variables = {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "0"}
    variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables) as task:
        wait_until((tmp_path / "started").exists)
        task.send_signal(ending)
    subprocess.run(command, cwd=tmp_path, env=os.environ | variables, check=True)

    trials = experiment.history()
    assert [trial.state for trial in trials] == ["abandoned"] * (ending == signal.SIGTERM) + ["completed"]
    assert trials[-1].values == {"value": trials[0].parameters["x"]}
