import itertools

import numpy as np
import pytest
from scipy.optimize import minimize

from benchmarks.race.problems import PROBLEMS, UnavailableError, tables
from nextpoint.spec.definition import Definition
from tests.shared_data import shared_file


def grid(parameters):
    names = [parameter["name"] for parameter in parameters]
    choices = [each.get("values") or range(each["low"], each["high"] + 1) for each in parameters]
    return [dict(zip(names, values, strict=True)) for values in itertools.product(*choices)]


def local_minimum(instance, start, fixed=None):
    floats = [each for each in instance.parameters if each["type"] == "float"]
    names = [each["name"] for each in floats]
    bounds = [(each["low"], each["high"]) for each in floats]
    return minimize(
        lambda x: instance.true_value(dict(zip(names, x, strict=True)) | (fixed or {})), start, bounds=bounds, tol=1e-12
    )


def test_every_family_is_in_both_equal_halves():
    tune, holdout = ([p.family for p in PROBLEMS.values() if p.half == half] for half in ("tune", "holdout"))
    assert len(tune) == len(holdout) == 31
    assert set(tune) == set(holdout)


@pytest.mark.parametrize(
    ("name", "published_point", "published_value"),
    [
        ("branin", [np.pi, 2.275], 0.397887),
        ("noisy_hartmann3", [0.114614, 0.555649, 0.852547], -3.86278),
        ("hartmann6", [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573], -3.32237),
        ("rosenbrock4", [1, 1, 1, 1], 0),
        ("noisy_styblinski4", [-2.903534] * 4, -156.66466),
    ],
)
def test_each_seed_moves_a_classics_optimum_and_keeps_it_in_the_box(name, published_point, published_value):
    found = []
    for seed in range(3):
        instance = PROBLEMS[name].instance(seed)
        result = local_minimum(instance, published_point)
        assert instance.optimum == pytest.approx(published_value, abs=1e-5)
        assert result.fun == pytest.approx(instance.optimum, abs=1e-6)
        found.append(result.x)
    assert all(np.abs(one - other).max() > 0.01 for one, other in itertools.combinations(found, 2))


def test_mixed_bowls_reaches_its_optimum_and_goes_no_lower():
    instance = PROBLEMS["mixed_bowls"].instance(0)
    settings = grid(instance.parameters[3:])
    best_count = min(settings, key=lambda fixed: instance.true_value({"x0": 0, "x1": 0, "x2": 0} | fixed))["count"]
    starts = np.random.default_rng(0).uniform(0.2, 0.8, (8, 3))
    least = min(
        local_minimum(instance, start, fixed).fun
        for fixed in settings
        if fixed["count"] == best_count
        for start in starts
    )
    assert least == pytest.approx(instance.optimum, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "size", "optimum"),
    [
        ("lda_on_grid", 288, 1266.167),
        ("direct_arylation", 1728, -100),
        ("crossed_barrel", 1188, -46.711),
        ("buchwald_a", 792, -55.566),
        ("buchwald_e", 792, -98.731),
        ("mmli_opv", 2200, -14.271),
    ],
)
def test_every_design_of_a_table_has_a_value_and_the_best_is_the_known_one(name, size, optimum):
    shared_file("real")
    instance = PROBLEMS[name].instance(0)
    Definition.model_validate({"name": name, "parameters": instance.parameters})
    values = [instance.true_value(point) for point in grid(instance.parameters)]
    assert len(values) == size
    assert min(values) == instance.optimum == pytest.approx(optimum, abs=1e-3)


def test_a_barrel_is_measured_by_one_of_three_readings_whose_mean_is_its_true_value():
    shared_file("crossed_barrel.csv")
    instance, rng = PROBLEMS["crossed_barrel"].instance(0), np.random.default_rng(0)
    readings = {instance.evaluate({"n": 12, "theta": 150, "r": 1.9, "t": 1.4}, rng)[1] for _ in range(30)}
    assert len(readings) == 3
    assert np.mean(list(readings)) == pytest.approx(-46.711, abs=1e-3)


def test_an_absent_table_says_where_it_was_sought(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "FOLDER", tmp_path)
    with pytest.raises(UnavailableError, match="NEXTPOINT_SHARED_DATA"):
        PROBLEMS["lda_on_grid"].instance(0)


@pytest.mark.parametrize("name", ["svr_diabetes", "boosting_cancer"])
def test_a_tuning_job_repeats_exactly_and_stays_above_its_best_known_value(name):
    instance = PROBLEMS[name].instance(0)
    point = {each["name"]: each["values"][0] if "values" in each else each["low"] for each in instance.parameters}
    assert instance.true_value(point) == instance.true_value(point) > PROBLEMS[name].best_known
