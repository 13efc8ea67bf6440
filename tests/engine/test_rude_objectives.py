"""Objectives as they really come: with cliffs, plateaus, contradictions, failures and luck."""

import csv
import math

import numpy as np
import pytest

from benchmarks.race.problems import PROBLEMS
from nextpoint.engine import jobs, penalties
from nextpoint.engine.acquisition.context import Context
from nextpoint.engine.analysis.predictions import search_models
from nextpoint.engine.models.fitting import Hyperparameters
from nextpoint.spec.points import point_key
from tests.engine.driver import BRANIN, BRANIN_BEST, Study, branin, floats
from tests.shared_data import shared_file

MEMORY = [
    {"name": "batch", "type": "int", "low": 8, "high": 512, "log": True},
    {"name": "width", "type": "int", "low": 16, "high": 1024, "log": True},
    {"name": "lr", "type": "float", "low": 1e-5, "high": 0.1, "log": True},
]


def loss(point):
    """Least, at 0, where batch x width is 32,768."""
    return sum(math.log(point[name] / best) ** 2 for name, best in {"batch": 128, "width": 256, "lr": 3e-3}.items())


def all_finite(study, points):
    predictions = [each["value"] for each in jobs.predict(study.snapshot, points, 0.9)]
    return all(math.isfinite(each.mean) and math.isfinite(each.std) for each in predictions)


@pytest.mark.parametrize(
    ("region", "penalty"),
    [
        (lambda point: point["x"] > 8.5, 1e9),
        (lambda point: 6.75 < point["y"] < 8.25, 1e9),
        (lambda point: (point["x"] * 1e6) % 1 < 0.1, 1e9),
        (lambda point: point["y"] > 13.5, 1.7e308),
    ],
    ids=["over an optimum", "through the centre", "scattered", "the largest float"],
)
def test_a_huge_penalty_on_a_tenth_of_the_space_costs_little(region, penalty):
    study = Study(BRANIN).run(lambda point: penalty if region(point) else branin(point), 45)
    # Clean runs end under 1e-3, and random search near 1.
    assert study.values.min() - BRANIN_BEST < 5e-3
    assert all_finite(study, [{"x": 9.0, "y": 14.0}, {"x": 0.0, "y": 7.0}])
    assert branin(jobs.recommend(study.snapshot).parameters) - BRANIN_BEST < 5e-2


@pytest.mark.parametrize(
    ("values", "direction", "kept"),
    [
        ([1e9, 3, 1, 2, 1e9, 40], "minimize", [3, 1, 2, 40]),
        ([3, 1, 2, 5e4, 1e30, 7], "minimize", [3, 1, 2, 7]),
        ([0.3, -1e9, 0.1, 0.2], "maximize", [0.3, 0.1, 0.2]),
        ([0.3, -1e9, 0.1, 0.2], "minimize", None),  # A great gain.
        ([9, 4, 7, 5, 8, 1e-3, 1e-9, 0, 1e-10, 1e-8, 1e-9, 1e-9], "minimize", None),  # Convergence.
        ([1e6, 1e4, 1, 100, 1e8, 0], "minimize", None),  # A steep slope.
        ([0, 0, 0, 0, 1, 1], "minimize", None),  # A plateau gives no scale.
    ],
)
def test_which_results_are_penalties(values, direction, kept):
    study = Study(floats(1), objectives=[{"direction": direction}])
    for index, value in enumerate(values):
        study.tell({"x0": index / 20}, value)
    cleaned = penalties.as_failures(study.snapshot)
    assert [trial.values["value"] for trial in cleaned.history.completed] == (kept or values)


def test_one_diverged_run_among_good_ones_spoils_no_prediction():
    study = Study(floats(1))
    for x in np.linspace(0, 1, 12):
        study.tell({"x0": x}, (x - 0.4) ** 2)
    study.tell({"x0": 0.41}, 1e9)
    found = jobs.predict(study.snapshot, [{"x0": 0.4}, {"x0": 0.95}], 0.9)
    assert [each["value"].mean for each in found] == pytest.approx([0, 0.55**2], abs=0.01)


def test_predictions_still_show_a_cliff_that_the_search_avoids():
    study = Study(floats(1))
    for x in (0.5, 0.1, 0.3, 0.9, 0.2, 0.4, 0.6, 0.8, 0.85, 0.95, 1.0):
        study.tell({"x0": x}, 100 * (x > 0.7) + 0.01 * (x - 0.25) ** 2)
    assert study.ask()[0]["x0"] < 0.7
    low, high = (each["value"].mean for each in jobs.predict(study.snapshot, [{"x0": 0.25}, {"x0": 0.92}], 0.9))
    assert low < 1
    assert high > 50


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e200, 0), (1, 1e6), (3, -500)])
def test_shifting_or_scaling_changes_nothing_beyond_rounding(scale, shift):
    plain, moved = Study(BRANIN), Study(BRANIN)
    for _ in range(14):
        (point,), (twin,) = plain.ask(), moved.ask()
        assert twin == pytest.approx(point, abs=1e-3)
        moved.history.pending.clear()
        plain.tell(point, branin(point))
        moved.tell(point, scale * branin(point) + shift)
    first, second = (jobs.predict(each.snapshot, [{"x": 1.0, "y": 4.0}], 0.9)[0]["value"] for each in (plain, moved))
    assert ((second.mean - shift) / scale, second.std / scale) == pytest.approx((first.mean, first.std), rel=1e-3)


@pytest.mark.parametrize("value", [0.0, 0.1, -1e30])
def test_equal_results_leave_suggestions_spread_out(value):
    study = Study(floats(2)).run(lambda point: value, 20)
    points = [trial.parameters for trial in study.history.completed] + study.ask(4)
    rows = np.array([list(point.values()) for point in points])
    assert (np.linalg.norm(rows[:, None] - rows, axis=2) + np.eye(24)).min() > 0.03
    assert all_finite(study, points)
    assert jobs.recommend(study.snapshot).predictions["value"].mean == pytest.approx(value, rel=1e-6, abs=1e-6)
    assert not study.round.advice.stop


@pytest.mark.parametrize("sem", [0.0, 1e-12, None])
@pytest.mark.parametrize("gap", [0.0, 1e-9])
def test_conflicting_results_at_one_point_still_get_an_answer(sem, gap):
    rng, study = np.random.default_rng(0), Study(floats(2))
    for _ in range(50):
        study.tell({"x0": 0.3 + gap * rng.random(), "x1": 0.6 + gap * rng.random()}, rng.normal(5, 1), sem)
    points = study.ask(3)
    assert len(set(map(point_key, points))) == 3
    assert all_finite(study, points)
    (there,) = jobs.predict(study.snapshot, [{"x0": 0.3, "x1": 0.6}], 0.9)
    assert there["value"].mean == pytest.approx(5, abs=0.5)


@pytest.mark.parametrize(
    ("limit", "best", "log"),
    [(36_000, 0.0, True), (28_000, 0.0124, True), (28_000, 0.0124, False)],
    ids=["the optimum fits", "the optimum fails", "most of the space fails"],
)
def test_the_model_learns_where_trials_fail(limit, best, log):
    def train(point):
        return None if point["batch"] * point["width"] > limit else loss(point)

    study = Study([each | {"log": log or each["name"] == "lr"} for each in MEMORY]).run(train, 25)
    early = len(study.history.failed)
    study.run(train, 25)
    assert len(study.history.failed) - early < 25 / 4
    assert study.values.min() - best < 0.05
    assert train(jobs.recommend(study.snapshot).parameters) is not None


@pytest.mark.parametrize("seed", [0, 1])
def test_random_failures_do_not_wall_off_good_regions(seed):
    rng = np.random.default_rng(seed)
    study = Study(BRANIN, seed).run(lambda point: None if rng.random() < 0.3 else branin(point), 50)
    assert study.values.min() - BRANIN_BEST < 0.01


def test_it_keeps_exploring_while_every_trial_fails():
    study = Study(floats(2)).run(lambda point: None, 30)
    rows = np.array([list(point.values()) for point in study.history.failed])
    assert len(np.unique(np.minimum(rows * 4, 3).astype(int), axis=0)) >= 15
    study = Study(floats(2)).run(lambda point: sum(point.values()) if min(point.values()) > 0.75 else None, 45)
    assert study.values.min() < 1.6


def named(count, kind, low, high):
    return [{"name": f"x{index}", "type": kind, "low": low, "high": high} for index in range(count)]


@pytest.mark.parametrize(
    ("parameters", "op", "bound", "target", "regret"),
    [
        (named(3, "int", 1, 10), "<=", 10, [7, 5, 4], 0),
        (named(10, "float", 0, 1), "<=", 1, [0.5, 0.4, 0.3, 0.2] + [0.0] * 6, 0.02),
        (named(5, "float", 0, 1), "==", 1, [0.6, 0.4, 0.2, 0.2, 0.1], 0.002),
    ],
    ids=["three integers", "ten weights", "five fractions"],
)
def test_parameter_constraints_hold_for_every_suggestion(parameters, op, bound, target, regret):
    rule = {"weights": {each["name"]: 1 for each in parameters}, "op": op, "bound": bound}
    study = Study(parameters, parameter_constraints=[rule])
    study.run(lambda point: float(((np.array(list(point.values())) - target) ** 2).sum()), 30, workers=2)
    study.ask(8)
    totals = np.array([sum(point.values()) for point in study.history.points()])
    assert len(totals) == 38
    assert totals.max() <= bound if op == "<=" else np.abs(totals - bound).max() < 1e-12
    # The nearest allowed point takes an equal share of the excess from each positive entry.
    assert study.values.min() <= (sum(target) - bound) ** 2 / np.count_nonzero(target) + regret


def test_the_recommendation_is_truly_better_than_the_luckiest_reading():
    rows = list(csv.reader(shared_file("crossed_barrel.csv").read_text().splitlines()))[1:]
    barrel = PROBLEMS["crossed_barrel"].instance(0)

    def gain(count, seed):
        study = Study(barrel.parameters, seed)
        for index in np.sort(np.random.default_rng(seed).permutation(len(rows))[:count]):
            n, theta, r, t, toughness = rows[index]
            study.tell({"n": int(n), "theta": int(theta), "r": float(r), "t": float(t)}, -float(toughness))
        observed = study.history.completed[study.values.argmin()].parameters
        return barrel.true_value(observed) - barrel.true_value(jobs.recommend(study.snapshot).parameters)

    assert gain(len(rows), 0) > 5
    assert np.mean([gain(600, seed) for seed in range(5)]) > 0


def test_saas_does_not_drop_a_parameter_that_matters():
    def bowl(point):
        return (point["x0"] - 0.3) ** 2 + (point["x1"] - 0.7) ** 2

    # These show no effect of x1, as an unlucky start does.
    study = Study(floats(2), model={"kind": "saas"})
    for x0, x1 in [(0.5, 0.5), (0.1, 0.9), (0.9, 0.5), (0.3, 0.9), (0.7, 0.9), (0.2, 0.5), (0.4, 0.5)]:
        study.tell(point := {"x0": x0, "x1": x1}, bowl(point))
    assert study.run(bowl, 10).values.min() < 1e-3


@pytest.mark.parametrize("size", [1e-300, 1e-310, 1e-20])
def test_results_that_their_sem_dwarfs_are_modelled_as_noise(size):
    study = Study(floats(2)).run(lambda point: size * (1 + point["x0"]), 8, sem=1.0)
    (found,) = jobs.predict(study.snapshot, [{"x0": 0.5, "x1": 0.5}], 0.9)
    assert study.round.suggestions[0][0].source == "model"
    assert (found["value"].lower, found["value"].upper) == pytest.approx((-1.645, 1.645), rel=0.5)


def test_with_penalties_the_predictions_hyperparameters_are_stored_too(monkeypatch):
    study = Study(BRANIN).run(lambda point: 1e9 if point["x"] > 6 else branin(point), 14)
    study.ask()
    assert 1e9 in study.values
    monkeypatch.delattr(Hyperparameters, "most_probable")
    assert all_finite(study, [{"x": 9.0, "y": 14.0}])
    assert jobs.recommend(study.snapshot).parameters["x"] < 6


def test_a_mixture_that_misses_its_sum_by_rounding_is_still_the_incumbent():
    rule = {"weights": {"x0": 1, "x1": 1, "x2": 1}, "op": "==", "bound": 1}
    study = Study(floats(3), parameter_constraints=[rule])
    for row, value in [((0.333, 0.333, 0.333), 0.0), ((1, 0, 0), 2.0), ((0, 1, 0), 2.0), ((0, 0, 1), 2.0)]:
        study.tell(dict(zip(("x0", "x1", "x2"), row, strict=True)), value)
    assert Context(search_models(study.snapshot)).inside.all()


@pytest.mark.parametrize("scale", [1e301, -1e305, 5e306])
def test_results_beyond_1e300_are_modelled_as_they_are(scale):
    direction = "minimize" if scale > 0 else "maximize"
    study = Study(floats(1), objectives=[{"direction": direction}])
    study.run(lambda point: scale * (1 + (point["x0"] - 0.3) ** 2), 10)
    (found,) = jobs.predict(study.snapshot, [{"x0": 0.8}], 0.9)
    assert found["value"].mean == pytest.approx(1.25 * scale, rel=0.03)
    assert jobs.recommend(study.snapshot).parameters["x0"] == pytest.approx(0.3, abs=0.02)
