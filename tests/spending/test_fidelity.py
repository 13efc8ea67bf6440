"""The search with a fidelity or a budget, in process."""

import math

import numpy as np
import pytest

from benchmarks.spending.study import Study
from nextpoint.engine import jobs
from nextpoint.engine.acquisition.weights import LogFidelityCorrelation
from nextpoint.engine.analysis.predictions import search_models
from nextpoint.engine.models.fidelity import FidelityScale
from nextpoint.engine.models.posteriors import conditioned, moments, noise_variance
from nextpoint.engine.optim.search import evaluate
from nextpoint.errors import Invalid
from nextpoint.space import Space
from nextpoint.spec.work import Demand
from tests.engine.driver import floats

X = floats(1)[0]
SHARE = {"name": "s", "type": "float", "low": 0.01, "high": 1}


def with_fidelity(parameter=SHARE, target=1, others=(X,), **settings):
    return Study([*others, parameter], seed=0, fidelity={"parameter": "s", "target": target}, **settings)


def spend(study, function, cost):
    while study.spent < (study.definition.max_cost or math.inf) and study.snapshot.trials_left != 0:
        (point,) = study.ask()
        study.tell(point, function(**point), cost(**point))
    return [trial.parameters for trial in study.history.completed]


@pytest.mark.parametrize(
    ("parameter", "target", "cheapest"),
    [
        ({"type": "float", "low": 0, "high": 1}, 1, 0),
        ({"type": "float", "low": 0.1, "high": 0.9, "step": 0.2}, 0.9, 0.1),
        ({"type": "float", "low": 0.001, "high": 0.1, "log": True}, 0.001, 0.1),
        ({"type": "int", "low": 1, "high": 100}, 30, 1),
        ({"type": "ordinal", "values": [512, 64, 8]}, 8, 512),
        ({"type": "ordinal", "values": [512, 64, 8]}, 512, 8),
        ({"type": "ordinal", "values": ["coarse", "fine"]}, "fine", "coarse"),
    ],
)
def test_each_kind_of_fidelity_starts_cheap_and_ends_at_the_target(parameter, target, cheapest):
    study = with_fidelity(parameter | {"name": "s"}, target, max_trials=10)
    space = Space(study.definition)

    def distance(**point):
        return FidelityScale(space).distance(space.encode([point])).item()

    points = spend(study, lambda x0, s: (x0 - 0.3) ** 2 + distance(s=s), lambda **point: 0.01 ** distance(**point))
    assert points[0]["s"] == cheapest
    assert sum(trial.cost for trial in study.history.completed[:8]) < 2
    assert points[-1]["s"] == study.recommended()["s"] == target


def test_bias_noise_and_cost_are_learnt():
    study, rng = with_fidelity(), np.random.default_rng(0)
    for x0, s in zip(rng.random(80).tolist(), rng.choice(np.geomspace(0.01, 1, 5), 80).tolist(), strict=True):
        value = np.sin(5 * x0) - 0.2 * math.log(s) + rng.normal(0, 0.002 / s)
        study.tell({"x0": x0, "s": s}, value, 3 + 100 * s**2)
    study.ask()
    target, *_, cheapest = study.model.fidelities
    assert (target.value, target.bias, cheapest.value) == (1, 0, 0.01)
    assert cheapest.bias == pytest.approx(0.2 * math.log(100), rel=0.25)
    assert 0.05 < cheapest.noise < 0.6 and target.noise < 0.02
    assert (target.cost, cheapest.cost) == pytest.approx((103, 3), rel=0.05)


def test_a_cheap_fidelity_finds_the_optimum_for_the_cost_of_three_full_trials():
    study = with_fidelity(SHARE | {"low": 0.04}, others=floats(2), max_cost=3)
    points = spend(study, lambda x0, x1, s: (x0 - 0.2) ** 2 + (x1 - 0.7) ** 2 + (1 - s) / 10, lambda s, **_: s)
    assert study.spent < 3.5
    assert min(math.dist((each["x0"], each["x1"]), (0.2, 0.7)) for each in points if each["s"] == 1) < 0.03


def test_a_misleading_fidelity_is_seen_through():
    study = with_fidelity({"name": "s", "type": "ordinal", "values": [0.2, 1]}, max_cost=10)
    spend(study, lambda x0, s: (x0 - (0.8 if s == 1 else 0.2)) ** 2, lambda s, **_: s)
    assert study.recommended()["x0"] == pytest.approx(0.8, abs=0.05)


def test_batches_failures_held_values_and_a_space_that_runs_out():
    grid = [{"name": "k", "type": "int", "low": 1, "high": 5}]
    study = with_fidelity({"name": "s", "type": "int", "low": 1, "high": 4}, 4, grid)
    assert [point["s"] for point in study.ask(2, {"s": 3})] == [3, 3]
    while points := study.ask(4):
        for point in points:
            if point["k"] == 1:
                study.history.failed.append(point)
            else:
                study.tell(point, point["k"] / point["s"], 0 if point["k"] == 2 else None)
    assert len({tuple(point.values()) for point in study.history.points()}) == len(study.history.points()) == 20
    assert study.recommended() == {"k": 2, "s": 4}


def test_without_a_fidelity_a_budget_prefers_the_cheaper_of_two_equal_optima():
    study = Study([X], seed=0, max_cost=1e6)
    for x0 in np.linspace(0, 1, 7).tolist():
        study.tell({"x0": x0}, (abs(x0 - 0.5) - 0.25) ** 2, math.exp(-4 * x0))
    (chosen,) = jobs.suggest(study.snapshot, [Demand()]).suggestions[0]
    assert chosen.parameters["x0"] > 0.5
    assert chosen.expected_cost == pytest.approx(math.exp(-4 * chosen.parameters["x0"]), rel=0.05)


@pytest.mark.parametrize(
    ("settings", "pointer"),
    [
        ({"others": ()}, "/parameters"),
        ({"parameter": {"name": "s", "type": "ordinal", "values": [2, 1, 3]}}, "/fidelity/parameter"),
        ({"parameter": SHARE | {"low": 0, "step": 0.5}, "others": [X | {"when": {"s": [1]}}]}, "/parameters/0/when/s"),
        (
            {"parameter_constraints": [{"weights": {"x0": 1, "s": 1}, "op": "<=", "bound": 1}]},
            "/parameter_constraints/0/weights/s",
        ),
    ],
)
def test_what_cannot_go_with_a_fidelity_is_named(settings, pointer):
    with pytest.raises(Invalid) as raised:
        with_fidelity(**settings)
    assert [fault.pointer for fault in raised.value.faults] == [pointer]


def test_the_fidelity_weight_is_the_share_of_the_targets_variance_that_a_result_removes():
    study, rng = with_fidelity(), np.random.default_rng(0)
    for x0, s in zip(rng.random(12).tolist(), rng.uniform(0.01, 1, 12).tolist(), strict=True):
        study.tell({"x0": x0, "s": s}, np.sin(9 * x0) * s + 0.1 * rng.normal(), s)
    models = search_models(study.snapshot)
    model, row = models.outcomes["value"].model, np.array([[0.99, 0.9]])
    after = conditioned(model, row, np.zeros(1), noise_variance(model, row))
    before, left = (moments(each, models.at_target(row))[1] for each in (model, after))
    assert 0.01 < left / before < 0.99
    assert np.exp(evaluate(LogFidelityCorrelation([model], models.fidelity), row)) == pytest.approx(1 - left / before)


@pytest.mark.parametrize(("low", "high", "target"), [(0, 1, 0.5), (1, 100, 50)])
def test_a_target_inside_the_range_is_suggested_exactly(low, high, target):
    study = with_fidelity(SHARE | {"low": low, "high": high}, target, max_trials=11)
    points = spend(study, lambda x0, s: (x0 - 0.3) ** 2, lambda s, **_: s + 0.01)
    assert points[-1]["s"] == target
    assert all(point["s"] == float(f"{point['s']:.3g}") for point in points)
