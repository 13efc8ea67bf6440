"""Every model and acquisition through the engine's own rounds."""

from dataclasses import replace

import numpy as np
import pytest

from nextpoint.engine import jobs, method
from nextpoint.engine.analysis.acquisition import acquisition
from nextpoint.engine.analysis.calibration import calibration
from nextpoint.engine.analysis.optimum import optimum
from nextpoint.engine.models import fitting, neural, surrogates
from nextpoint.space import Space
from nextpoint.spec.methods import ACQUISITION_KINDS, BASELINES
from nextpoint.spec.work import Demand, Stopped
from tests.engine.driver import Study, floats

MIXED = [
    *floats(3),
    {"name": "n", "type": "int", "low": 1, "high": 4},
    {"name": "c", "type": "categorical", "values": ["a", "b"]},
    {"name": "m", "type": "float", "low": 0, "high": 1, "when": {"c": ["b"]}},
]
RULE = {"weights": {"x2": 4, "n": 1}, "op": "<=", "bound": 6}
ACQUISITIONS = [kind for kind in ACQUISITION_KINDS if kind not in BASELINES]
MODELS = [
    {"kind": "gp", "kernel": "se"},
    {"kind": "gp", "hyperparameters": "slice"},
    {"kind": "sparse_gp", "kernel": "matern32"},
    {"kind": "saas"},
    {"kind": "embedding", "dimensions": 2},
    {"kind": "neural"},
]
SAMPLED = [{"kind": kind, "hyperparameters": "slice"} for kind in ("sparse_gp", "saas", "embedding", "neural")]


def title(value):
    return "-".join(map(str, value.values())) if isinstance(value, dict) else value


@pytest.fixture(autouse=True)
def fewer_steps(monkeypatch):
    monkeypatch.setattr(neural, "COLD_STEPS", 150)
    monkeypatch.setattr(neural, "WARM_STEPS", 40)
    monkeypatch.setattr(surrogates, "DRAWS", 2)


def mixed_loss(point):
    return (point["x0"] - 0.3) ** 2 + (point["x1"] - 0.6) ** 2 + 0.05 * point["n"] + 0.2 * point.get("m", 1)


def seeded(study, count, function, sem=None):
    rng, space = np.random.default_rng(0), Space(study.definition)
    for point in space.decode(space.sample(count, rng)):
        study.tell(point, function(point) + rng.normal(0, sem or 0), sem)
    return study


@pytest.mark.parametrize(
    ("model", "kind"),
    [(model, kind) for model in MODELS for kind in ACQUISITIONS] + [(model, "ei") for model in SAMPLED],
    ids=title,
)
def test_every_pair_serves_a_batch_in_a_mixed_noisy_space(model, kind):
    study = Study(MIXED, model=model, acquisition={"kind": kind}, parameter_constraints=[RULE])
    seeded(study, 14, mixed_loss, sem=0.01)
    study.tell({"x0": 0.9, "x1": 0.1, "x2": 0.1, "n": 4, "c": "a"}, None)
    study.history.stopped.append(Stopped({"x0": 0.9, "x1": 0.9, "x2": 0.2, "n": 4, "c": "a"}, {"value": 2.0}))
    study.history.pending.append({"x0": 0.3, "x1": 0.6, "x2": 0.5, "n": 1, "c": "b", "m": 0.0})
    # The driver checks that each point is in the space, and is no fallback.
    batch = study.ask(2, fixed={"x1": 0.5})
    assert [point["x1"] for point in batch] == [0.5, 0.5]
    assert batch[0] != batch[1]
    assert (study.round.model.kind, study.round.model.acquisition) == (model["kind"], kind.replace("auto", "log_ei"))


def bowl(point):
    return (point["x0"] - 0.3) ** 2 + (point["x1"] - 0.7) ** 2


@pytest.mark.parametrize(
    ("model", "kind"), [({}, kind) for kind in ACQUISITIONS[1:]] + [(model, "auto") for model in MODELS[1:]], ids=title
)
def test_each_method_finds_a_peak_with_two_workers(model, kind):
    study = Study(floats(2), objectives=[{"direction": "maximize"}], model=model, acquisition={"kind": kind})
    seeded(study, 8, lambda point: 10 - bowl(point)).run(lambda point: 10 - bowl(point), 8, workers=2)
    # Sixteen random points come this near one time in ten.
    assert bowl(jobs.recommend(study.snapshot).parameters) < 2e-3


@pytest.mark.parametrize("model", MODELS[1:], ids=title)
def test_readings_come_from_the_stored_fit(model):
    study = seeded(Study(floats(2), model=model, acquisition={"kind": "ei"}), 25, bowl)
    (point,) = study.ask()
    suggestion, before = study.round.suggestions[0][0], replace(study.history, pending=[])
    snapshot = replace(study.snapshot, history=before)
    assert jobs.predict(snapshot, [point], 0.9)[0] == suggestion.predictions
    assert jobs.suggest(snapshot, [Demand(1)], refit=False).state == study.state
    assert calibration(snapshot)["value"].leave_one_out.rmse < 0.3 * study.values.std()
    assert np.median([bowl(sample.parameters) for sample in optimum(snapshot, 50).samples]) < 0.04
    free, running = (acquisition(each, [point]).quantities[0] for each in (snapshot, study.snapshot))
    assert running < 0.5 * free


@pytest.mark.parametrize("model", MODELS[1:], ids=title)
def test_equal_results_and_a_damaged_state_are_survived(model):
    study = seeded(Study(floats(2), model=model, acquisition={"kind": "thompson"}), 6, lambda _: 1.0)
    study.ask()
    stored = study.state["outcomes"]["value"]
    stored |= {"network": [[0.0]], "gp": {"mode": dict.fromkeys(stored["gp"]["mode"], "none"), "draws": "none"}}
    assert len(study.ask()) == 1


def test_the_chain_continues_from_round_to_round(monkeypatch):
    study = seeded(Study(floats(2), model={"hyperparameters": "slice"}), 12, bowl)
    study.run(bowl, 1)
    last, starts, chain = study.state["outcomes"]["value"]["gp"]["draws"][-1], [], fitting.chain
    monkeypatch.setattr(
        fitting, "chain", lambda target, start, *rest: starts.append(start) or chain(target, start, *rest)
    )
    study.ask()
    assert [start.tolist() for start in starts] == [np.concatenate(list(last.values())).tolist()]
    assert last not in study.state["outcomes"]["value"]["gp"]["draws"]


def test_auto_moves_to_the_sparse_gp_and_says_so():
    study = seeded(Study(floats(2)), method.EXACT_UP_TO + 1, bowl, sem=0.05)
    assert bowl(study.ask()[0]) < 0.03
    assert study.round.model.kind == "sparse_gp"
    assert study.round.model.hyperparameters["value"]["inducing_points"] < 1_025


def test_embedding_solves_a_rotated_problem():
    directions = np.linalg.qr(np.random.default_rng(0).standard_normal((60, 2)))[0]

    def loss(point):
        return float((((np.array(list(point.values())) - 0.5) @ directions - [0.5, -0.4]) ** 2).sum())

    study = Study(floats(60), model={"kind": "embedding", "dimensions": 4}).run(loss, 35)
    rows = np.array([list(trial.parameters.values()) for trial in study.history.completed])
    assert np.linalg.matrix_rank(rows - 0.5, tol=1e-8) == 4
    assert study.values.min() < 0.1 * seeded(Study(floats(60)), 35, loss).values.min()
