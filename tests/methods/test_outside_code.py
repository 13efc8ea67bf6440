"""Other people's code: plug-ins on the server, and the fitted model in a researcher's process."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from botorch.acquisition import qLogNoisyExpectedImprovement
from botorch.optim import optimize_acqf

import nextpoint
from tests.api.calls import Calls, X, Y, bowl
from tests.servers import Server

PLUGIN = Path(__file__).parents[2] / "examples" / "plugin"
GRID = [{"x": x, "y": y} for x in (-2, -0.7, 0.7, 2) for y in (-2, -0.3, 2)]


def test_an_installed_package_adds_a_surrogate_and_an_acquisition(tmp_path, monkeypatch):
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, PLUGIN], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    surrogate, acquisition = {"model": {"kind": "single_task_gp"}}, {"acquisition": {"kind": "qlognei"}}
    goals = {
        "objectives": [{"name": "value"}, {"name": "far", "direction": "maximize"}],
        "outcome_constraints": [{"metric": "x", "op": "<=", "bound": 1}],
    }
    with Server(f"sqlite:///{tmp_path}/nextpoint.db", tmp_path, fresh=True, compute_processes=1, reserve=0) as server:
        for settings in (surrogate, acquisition, surrogate | acquisition | goals):
            calls = Calls(server, **settings)
            values = [{"value": bowl(point), "far": -bowl(point) + point["x"] / 9, "x": point["x"]} for point in GRID]
            told = [{"parameters": point, "values": each} for point, each in zip(GRID, values, strict=True)]
            calls.post("/observations", observations=told)
            trials = calls.ask(count=3)["trials"]
            assert [(trial["source"], trial["fallback_reason"]) for trial in trials] == [("model", None)] * 3
            assert min(bowl(trial["parameters"]) for trial in trials) < min(map(bowl, GRID)) / 2
        model = calls.get("/model")
        assert (model["kind"], model["acquisition"], model["kernel"]) == ("single_task_gp", "qlognei", None)
        assert bowl(calls.get("/best")["recommended"]["parameters"]) < 1


@pytest.mark.parametrize("kind", ["nextpoint_example_plugin:build_qlognei", "os.system", "../x"])
def test_a_definition_cannot_name_code(server, name, kind):
    reply = server.http.post("/v1/experiments", json={"name": name, "parameters": [X], "acquisition": {"kind": kind}})
    assert reply.status_code == 422
    assert [error["pointer"] for error in reply.json()["errors"]] == ["/acquisition/kind"]


@pytest.fixture(scope="module")
def relative(server):
    calls = Calls(server)
    calls.observe(GRID)
    return calls.name


@pytest.mark.parametrize("model", [{}, {"hyperparameters": "slice"}, {"kind": "sparse_gp"}, "related"], ids=str)
def test_the_loaded_model_predicts_as_the_server_does(server, relative, model):
    calls = Calls(server, **({"related": [relative]} if model == "related" else {"model": model}))
    calls.observe(GRID[::2] + GRID[1:6:2], lambda point: 100 + bowl(point) + np.sin(3 * point["x"]))
    experiment = nextpoint.Client(server.url).experiment(calls.name)
    seed = torch.random.get_rng_state()
    fitted = nextpoint.load_model(json.loads(json.dumps(experiment.model_state(wait=100))))
    assert torch.equal(seed, torch.random.get_rng_state())

    points = [{"x": 0.3, "y": -1.2}, {"x": -1.5, "y": 1.0}]
    posterior = fitted.model.posterior(fitted.encode(points), observation_noise=True)
    lower = fitted.to_units(posterior.quantile(torch.tensor(0.95, dtype=torch.float64)))[:, 0]
    assert lower.tolist() == pytest.approx([each["value"].lower for each in experiment.predict(points).predictions])
    assert fitted.decode(fitted.encode(points)) == [pytest.approx(point) for point in points]

    torch.manual_seed(0)
    acquisition = qLogNoisyExpectedImprovement(fitted.model, fitted.train_X)
    best, _ = optimize_acqf(acquisition, fitted.bounds, 1, 2, 16, options={"maxiter": 5})
    assert experiment.predict(fitted.decode(best)).predictions[0]["value"].mean < 104


def test_what_has_no_model_to_load_says_why(server):
    calls = Calls(server)
    assert "no model yet" in calls.get("/model/state", 409)["detail"]
    calls.observe(GRID)
    state = calls.get("/model/state")
    for arguments, reason in [
        ((state, "size"), "no model of 'size'"),
        (({"kind": "gp"},), "not a reply of"),
        ((state | {"format": 2},), "later release"),
    ]:
        with pytest.raises(nextpoint.NextpointError, match=reason):
            nextpoint.load_model(*arguments)
    assert "integrates" in Calls(server, [X, Y], integral={}).get("/model/state", 409)["detail"]
