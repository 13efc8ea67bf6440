"""`hydra/sweeper=nextpoint --multirun`, as it is typed."""

import re
import shlex
import subprocess
import sys

import pytest
from omegaconf import OmegaConf

from tests.distributions import ROOT

PROGRAM = """
import hydra

@hydra.main(".", "config", version_base=None)
def main(config):
    if config.label == "a, b":
        raise ValueError("no commas")
    return {"loss": config.lr * config.layers + config.dropout, "size": config.model.size + config.extra}

main()
"""


@pytest.fixture
def sweep(client, tmp_path):
    def run(program, *words, code=0):
        (tmp_path / "train.py").write_text(program)
        command = [sys.executable, "train.py", *words, "hydra.sweep.dir=out"]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ran.returncode == code, ran.stdout + ran.stderr
        return ran.stdout + ran.stderr

    return run


def test_the_manuals_example(sweep, example, client, tmp_path):
    (command,) = re.findall(r"^python train.py (.*)", (ROOT / "docs/integrations.md").read_text(), re.MULTILINE)
    assert "HTTP Request" not in sweep(example("hydra.main"), *shlex.split(command))
    results = OmegaConf.load(tmp_path / "out/optimization_results.yaml")
    assert results.best_params == client.experiment(results.experiment).best().observed.parameters
    assert results.best_params.lr == pytest.approx(0.1, abs=0.03) and results.best_params.layers == 3


def test_each_kind_of_sweep_reaches_the_program(sweep, client, name, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/small.yaml").write_text("size: 1")
    (tmp_path / "model/large.yaml").write_text("size: 9")
    (tmp_path / "config.yaml").write_text(f"""
        defaults: [_self_, model: small, override hydra/sweeper: nextpoint]
        lr: 0
        layers: 0
        dropout: 0
        label: x
        hydra:
          sweeper:
            name: {name}
            n_trials: 7
            n_jobs: 3
            params: {{lr: "tag(log, interval(0.001, 1))", layers: "range(1, 3)"}}
            settings: {{seed: 0, acquisition: {{kind: random}}, objectives: [name: loss, name: size]}}
    """)
    swept = ["layers=range(9,2,-2)", "dropout=range(0,0.5,0.25)", "model=glob(*)", "label='a, b','1',null"]
    sweep(PROGRAM, "-m", *swept, "+width=int(interval(1,4))", "+extra=100")
    experiment = client.experiment(name)
    fields = ("type", "low", "high", "log", "step", "values")
    assert {
        each["name"]: [each[key] for key in fields if each.get(key)] for each in experiment.status().parameters
    } == {
        "lr": ["float", 0.001, 1, True],
        "layers": ["int", 3, 9, 2],
        "dropout": ["ordinal", [0, 0.25]],
        "model": ["categorical", ["large", "small"]],
        "label": ["categorical", ["a, b", "1", None]],
        "width": ["int", 1, 4, 1],
    }
    for trial in experiment.history():
        point = trial.parameters
        assert OmegaConf.load(tmp_path / f"out/{trial.id}/.hydra/config.yaml").label == point["label"]
        if point["label"] == "a, b":
            assert trial.reason == "ValueError: no commas"
        else:
            size = {"small": 101, "large": 109}[point["model"]]
            assert trial.values == {"loss": point["lr"] * point["layers"] + point["dropout"], "size": size}
    counts = experiment.status().counts
    assert counts.failed and counts.completed == 7 - counts.failed


@pytest.mark.parametrize(
    ("body", "sweeps", "complaint"),
    [
        ("1 / 0", "+x=range(99)", "5 jobs in a row"),
        ("None", "+x=1,2", "returned None"),
        ("1", "+x=1", "nothing is swept"),
    ],
)
def test_a_sweep_that_cannot_work_ends_soon(sweep, body, sweeps, complaint):
    program = f"import hydra\n@hydra.main(version_base=None)\ndef main(_): return {body}\nmain()"
    assert complaint in sweep(program, "-m", "hydra/sweeper=nextpoint", sweeps, code=1)
