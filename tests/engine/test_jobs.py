import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from nextpoint.engine import jobs
from nextpoint.engine.models.fitting import Hyperparameters
from nextpoint.engine.proposal import Proposer
from nextpoint.spec.points import point_key
from nextpoint.spec.work import Demand, Stopped
from tests.engine.driver import BRANIN, BRANIN_BEST, Study, branin, floats

GRID = [{"name": name, "type": "int", "low": 1, "high": 3} for name in "xy"]
CONDITIONAL = [
    {"name": "lr", "type": "float", "low": 1e-4, "high": 0.2, "log": True},
    {"name": "layers", "type": "int", "low": 1, "high": 8},
    {"name": "optimizer", "type": "categorical", "values": ["adam", "sgd", "lion"]},
    {"name": "momentum", "type": "float", "low": 0, "high": 1, "when": {"optimizer": ["sgd"]}},
]


def training_loss(point):
    extra = 2 * (point["momentum"] - 0.8) ** 2 if point["optimizer"] == "sgd" else 0.3
    return -0.2 * np.log(point["lr"] / 0.2) + 0.05 * (point["layers"] - 6) ** 2 + extra


@pytest.fixture(scope="module")
def studied():
    return Study(BRANIN).run(branin, 20)


@pytest.mark.parametrize("kernel", ["auto", "se", "matern32", "matern52"])
def test_every_kernel_solves_branin(kernel):
    study = Study(BRANIN, model={"kernel": kernel}).run(branin, 35)
    assert study.values.min() - BRANIN_BEST < 0.05
    assert kernel in ("auto", study.round.model.kernel)


def test_maximising_mirrors_minimising(studied):
    mirrored = Study(BRANIN, objectives=[{"direction": "maximize"}]).run(lambda point: -branin(point), 20)
    np.testing.assert_array_equal(mirrored.values, -studied.values)
    low, high = (jobs.predict(each.snapshot, [{"x": 0.0, "y": 3.0}], 0.9)[0]["value"] for each in (studied, mirrored))
    assert (low.mean, low.std, low.lower, low.upper) == pytest.approx((-high.mean, high.std, -high.upper, -high.lower))


def test_conditional_parameters_are_optimised():
    study = Study(CONDITIONAL).run(training_loss, 40)
    best = study.history.completed[study.values.argmin()].parameters
    assert best == {"lr": 0.2, "layers": 6, "optimizer": "sgd", "momentum": pytest.approx(0.8, abs=0.05)}


def test_state_and_first_suggestions_do_not_depend_on_the_demand(studied):
    none, one, many = (jobs.suggest(studied.snapshot, demands, True) for demands in ([], [Demand()], [Demand(3)] * 2))
    assert none.state == one.state == many.state
    assert none.advice == one.advice
    assert one.suggestions[0][0] == many.suggestions[0][0]
    assert many.suggestions[0][2].predictions["value"].std > 0


def test_not_waiting_changes_only_the_later_points_of_a_large_batch(studied):
    calm, no_wait = (
        jobs.suggest(studied.snapshot, [Demand(16, no_wait=each)]).suggestions[0] for each in (False, True)
    )
    assert no_wait[:8] == calm[:8]
    assert no_wait[8] != calm[8]
    assert len({point_key(each.parameters) for each in no_wait if each.source == "model"}) == 16


def test_a_batch_is_distinct_and_keeps_fixed_values():
    study = Study(CONDITIONAL).run(training_loss, 12)
    points = study.ask(24, {"layers": 3, "momentum": 0.123})
    assert len(set(map(point_key, points))) == 24
    assert {point["layers"] for point in points} == {3}
    assert {point.get("momentum") for point in points} <= {0.123, None}


@pytest.mark.parametrize("settings", [{}, {"acquisition": {"kind": "pi"}}, {"acquisition": {"kind": "thompson"}}])
def test_a_model_that_is_sure_of_the_optimum_still_spreads_a_batch(settings):
    study = Study(floats(2), **settings)
    for x0, x1 in itertools.product(np.linspace(0, 1, 5).tolist(), repeat=2):
        study.tell({"x0": x0, "x1": x1}, (x0 - 0.37) ** 2 + (x1 - 0.62) ** 2)
    rows = [list(point.values()) for point in study.ask(4) + study.ask(4)]
    assert rows[0] == pytest.approx([0.37, 0.62], abs=0.05)
    assert min(math.dist(*pair) for pair in itertools.combinations(rows, 2)) > 0.005


def test_a_small_grid_is_exhausted_unless_repeats_are_allowed():
    study = Study(GRID).run(branin, 7)
    assert (len(study.ask(5)), study.ask()) == (2, [])
    assert len(set(map(point_key, study.history.points()))) == 9
    assert len(Study(GRID).ask(12)) == 9
    assert len(Study(GRID, allow_repeats=True).run(branin, 15).values) == 15


def test_reading_works_from_the_first_result_on():
    study = Study(BRANIN)
    assert jobs.predict(study.snapshot, [{"x": 0.0, "y": 0.0}], 0.9) is None
    assert jobs.recommend(study.snapshot) is None
    study.run(branin, 1)
    assert jobs.recommend(study.snapshot).predictions["value"].mean == pytest.approx(study.values[0])


@pytest.mark.parametrize("told", [0.0, 0.5, 1.0])
def test_intervals_cover_new_observations(told):
    rng, study = np.random.default_rng(0), Study(floats(1))
    for x in rng.random(150).tolist():
        study.tell({"x0": x}, 1000 + 10 * np.sin(6 * x) + rng.normal(), 1.0 if rng.random() < told else None)
    grid = rng.random(1000)
    found = [each["value"] for each in jobs.predict(study.snapshot, [{"x0": x} for x in grid.tolist()], 0.9)]
    truth = 1000 + 10 * np.sin(6 * grid)
    fresh = truth + rng.normal(size=1000)
    assert 0.85 < np.mean([each.lower < y < each.upper for each, y in zip(found, fresh, strict=True)]) < 0.95
    assert np.abs([each.mean for each in found] - truth).mean() < 0.3
    assert np.mean([each.std for each in found]) < 0.4


@pytest.mark.parametrize(
    "state", [{"outcomes": 3}, {"outcomes": {"value": {"gp": {"mode": {"warp.raw_softness": [0.0]}}}}}]
)
def test_a_state_that_does_not_fit_is_ignored(studied, state):
    foreign, cold = (jobs.suggest(replace(studied.snapshot, state=each), [Demand()], False) for each in (state, {}))
    assert foreign.suggestions == cold.suggestions
    assert foreign.suggestions[0][0].source == "model"


def test_a_failed_fit_falls_back_with_its_reason(studied, monkeypatch, caplog):
    def fail(*args, **kwargs):
        raise np.linalg.LinAlgError("singular")

    monkeypatch.setattr(Hyperparameters, "most_probable", fail)
    first, second = jobs.suggest(studied.snapshot, [Demand(2), Demand(1, {"x": 1.0})], True).suggestions
    assert {(each.source, each.fallback_reason) for each in first + second} == {
        ("fallback", "the model failed: LinAlgError: singular")
    }
    assert (len(first), second[0].parameters["x"]) == (2, 1.0)
    assert "singular" in caplog.text


def test_results_beyond_a_narrowed_range_still_count():
    study = Study([{"name": "x0", "type": "float", "low": 0.5, "high": 1}])
    for x in (0.0, 0.1, 0.2, 0.3, 0.4, 1.2, 1.4):
        study.tell({"x0": x}, (x - 0.1) ** 2)
    assert study.ask()[0]["x0"] < 0.55
    assert jobs.recommend(study.snapshot).parameters["x0"] == pytest.approx(0.5, abs=0.05)


def test_stopped_trials_steer_the_search_without_passing_for_results():
    study = Study(floats(1))
    for x, value in [(0.3, 1.0), (0.4, 1.5), (0.5, 2.0), (0.6, 1.5), (0.7, 0.9)]:
        study.tell({"x0": x}, value)
    assert jobs.suggest(study.snapshot, [Demand()], True).suggestions[0][0].parameters["x0"] > 0.7
    study.history.stopped.extend(Stopped({"x0": x}, {"value": 50.0}, step=1) for x in (0.8, 0.9, 1.0))
    study.history.stopped.append(Stopped({"x0": 0.45}, {"value": -50.0}, step=1))
    assert study.ask()[0]["x0"] < 0.3
    found = [each["value"].mean for each in jobs.predict(study.snapshot, [{"x0": 0.9}, {"x0": 0.45}], 0.9)]
    assert found == pytest.approx([2, 1.8], abs=0.7)


def test_advice_turns_to_stop_once_little_is_left():
    study = Study(BRANIN).run(branin, 10)
    assert not study.round.advice.stop
    assert study.run(branin, 40).round.advice.stop
    for price, stop in ((1e-4, False), (1e3, True)):
        advice = (
            Study(floats(2), evaluation_price=price)
            .run(lambda point: np.sin(20 * point["x0"]) * point["x1"], 18)
            .round.advice
        )
        assert (advice.stop, advice.expected_improvement < price) == (stop, stop)


def test_a_crowd_takes_few_searches_and_still_gets_good_points(monkeypatch):
    study, searches, propose = Study(floats(4)), [], Proposer.propose
    monkeypatch.setattr(Proposer, "propose", lambda *args, **rest: searches.append(1) or propose(*args, **rest))

    def loss(row):
        return np.abs(np.asarray(row) - 0.3).sum(axis=-1)

    random = np.random.default_rng(0).random((256, 4))
    for row in random[:40].tolist():
        study.tell(dict(zip(study.definition.by_name, row, strict=True)), float(loss(row)))
    (served,) = jobs.suggest(study.snapshot, [Demand(256, no_wait=True)]).suggestions
    rows = np.array([list(each.parameters.values()) for each in served if each.source == "model"])
    assert (len(rows), len(searches)) == (256, 17)
    assert pdist(rows).min() > 1e-3
    assert np.quantile(loss(rows), 0.25) < loss(random[:40]).min()
