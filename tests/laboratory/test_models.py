"""What the engine makes of blanks, limits, ranges, targets, shared settings and contexts."""

import numpy as np
import pytest
import torch
from scipy import integrate, stats

from nextpoint.engine import jobs
from nextpoint.engine.acquisition.improvement import log_expected_gain
from nextpoint.engine.analysis.predictions import reading_models
from nextpoint.engine.models.folding import Folded
from nextpoint.engine.models.posteriors import joint, moments
from nextpoint.spec.work import Completed, Demand
from tests.engine.driver import Study, floats

YIELD = {"name": "yield", "direction": "maximize"}
PH = {"name": "pH", "direction": "target", "target": 7.4}


def run(study, measure, batches, count=4):
    for _ in range(batches):
        for point in study.ask(count):
            study.history.pending.remove(point)
            study.history.completed.append(Completed(point, measure(point)))
    return study


def along_a_line(values, **objective):
    study = Study(floats(1), objectives=[YIELD | objective])
    for x, value in zip(np.linspace(0, 1, len(values)).tolist(), values, strict=True):
        side = {"<": "below", ">": "above"}.get(str(value)[0])
        told = {"yield": float(str(value).lstrip("<>"))}
        study.history.completed.append(Completed({"x0": x}, told, censored={"yield": side} if side else {}))
    return study


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_readings_past_a_limit_give_the_truncated_posterior(direction):
    values = ["<5", "<5", 9, 24, 31, 52, 66, 71, 93, ">100", ">100"]
    outcome = reading_models(along_a_line(values, direction=direction).snapshot, refit=True).outcomes["yield"]
    model, x, at = outcome.model, outcome.results.x, [0, 1, 9, 10]
    found_mean, found_variance = moments(model, x[at])

    # Rejection sampling, from the same GP given only the exact readings.
    exact, latent = np.arange(2, 9), outcome.warp.latent(outcome.results.values)
    model.set_results(x[exact], latent[exact], type(model.noise.rows)(*(each[exact] for each in model.noise.rows)))
    mean, covariance = (each.numpy() for each in joint(model, torch.tensor(x[at])))
    rng = np.random.default_rng(0)
    drawn = rng.multivariate_normal(mean, covariance, 200_000)
    read = outcome.warp.values(drawn + rng.normal(0, model.noise_at(torch.tensor(x[:1])).sqrt().item(), drawn.shape))
    kept = drawn[(read[:, :2] < 5).all(axis=1) & (read[:, 2:] > 100).all(axis=1)]
    assert len(kept) > 1_000
    assert (np.abs(found_mean - kept.mean(axis=0)) < 0.1 * kept.std(axis=0)).all()
    assert np.sqrt(found_variance) == pytest.approx(kept.std(axis=0), rel=0.1)
    assert (np.sign(outcome.warp.values(found_mean[[0, 3]]) - [3, 102]) == [-1, 1]).all()


def test_predictions_stay_inside_the_possible_range():
    def at_the_end(**objective):
        study = along_a_line([1, 20, 40, 60, 80, 99], **objective)
        return jobs.predict(study.snapshot, [{"x0": 1.3}, {"x0": -0.1}], 0.99)

    assert at_the_end()[0]["yield"].upper > 100 and at_the_end()[1]["yield"].mean < 0
    for found in at_the_end(low=0, high=100):
        assert 0 <= found["yield"].lower <= found["yield"].mean <= found["yield"].upper <= 100


@pytest.mark.parametrize(("offset", "std", "width"), [(0.2, 1, 0.5), (-3, 0.4, 0.1), (0.1, 0.01, 0.3), (1, 2, 1e-7)])
def test_the_expected_gain_in_nearness_is_the_integral(offset, std, width):
    def log_integral(offset, std):
        density = stats.norm(offset, std).pdf
        peak = [0, min(max(offset, -width), width)]
        return np.log(integrate.quad(lambda y: (width - abs(y)) * density(y), -width, width, points=peak, epsabs=0)[0])

    found = np.ravel(log_expected_gain(Folded(None, 2.0), np.array([2.0 + offset]), np.array([std]), -width))
    by_mean = (log_integral(offset + 1e-5, std) - log_integral(offset - 1e-5, std)) / 2e-5
    by_std = (log_integral(offset, std + 1e-5) - log_integral(offset, std - 1e-5)) / 2e-5
    assert found == pytest.approx([log_integral(offset, std), by_mean, by_std], rel=1e-4, abs=1e-4)


def test_the_folded_moments_are_scipy_s():
    model = reading_models(along_a_line([1, 4, 2, 8]).snapshot).outcomes["yield"].model
    x = np.linspace(0.1, 0.9, 6)[:, None]
    mean, variance = moments(model, x)
    right = stats.foldnorm(abs(mean - 0.3) / variance**0.5, scale=variance**0.5)
    assert np.array(moments(Folded(model, 0.3), x)) == pytest.approx(np.array([-right.mean(), right.var()]))


def buffer(point):
    x, y, z = point.values()
    return {"pH": 4 + 4 * x**2 + np.sin(3 * y) + z, "yield": 90 - 80 * (y - 0.8) ** 2 - 60 * (z - 0.3) ** 2}


def test_a_target_is_hit_by_batches_that_do_not_copy_themselves():
    study = run(Study(floats(3), objectives=[PH]), buffer, 3)
    batch = np.array([list(point.values()) for point in study.ask(4)])
    assert np.sort(np.abs(batch[:, None] - batch).max(axis=2).ravel())[4:].mean() > 0.05
    study.history.pending.clear()
    best = jobs.recommend(run(study, buffer, 2).snapshot)
    assert buffer(best.parameters)["pH"] == pytest.approx(7.4, abs=0.02)
    assert best.predictions["pH"].mean == pytest.approx(7.4, abs=0.02)


def test_a_target_combines_with_another_objective_and_a_constraint():
    limit = {"metric": "pH", "op": "<=", "bound": 8}
    study = Study(floats(3), objectives=[YIELD, PH], outcome_constraints=[limit])
    told = (trial.values for _ in range(6) for trial in run(study, buffer, 1).history.completed)
    assert any(abs(each["pH"] - 7.4) < 0.05 and each["yield"] > 89 for each in told)


@pytest.mark.parametrize("every", [2, 100])
def test_the_search_goes_on_with_the_outcomes_that_it_has(every):
    study = Study(floats(3), objectives=[YIELD, PH], outcome_constraints=[{"metric": "z", "op": "<=", "bound": 0.9}])

    def measure(point):
        values = buffer(point) | {"z": point["x2"]}
        return values if len(study.history.completed) % every == 1 else {"yield": values["yield"]}

    run(study, measure, 6)
    assert {each.source for each in study.round.suggestions[0]} == {"model"}
    assert max(trial.values["yield"] for trial in study.history.completed) > 89
    assert len(reading_models(study.snapshot).results["pH"]) == (12 if every == 2 else 1)


def test_a_shared_value_is_the_best_for_the_batch_and_not_for_one_point():
    """The hot block has one good vial left, and the warm one four that are nearly as good."""
    block = {"name": "block", "type": "categorical", "values": ["cold", "warm", "hot"]}
    study = Study([block, {"name": "n", "type": "int", "low": 0, "high": 7}], objectives=[YIELD])
    tried = {"cold": [0, 2, 4, 7], "warm": [0, 3, 5, 7], "hot": [0, 1, 2, 3, 4, 5, 6]}
    for name, level in {"cold": 10, "warm": 55, "hot": 60}.items():
        study.history.completed.extend(Completed({"block": name, "n": n}, {"yield": level + n}) for n in tried[name])

    def blocks(count):
        (made,) = jobs.suggest(study.snapshot, [Demand(count, shared=("block",))]).suggestions
        return [each.parameters["block"] for each in made if each.source == "model"]

    assert blocks(1) == ["hot"]
    assert blocks(4) == ["warm"] * 4


@pytest.mark.parametrize("others", [[], [{"name": "waste"}]])
def test_the_recommendation_follows_the_context(others):
    study = Study(
        [*floats(1), {"name": "lot", "type": "categorical", "values": ["A", "B"]}], objectives=[YIELD, *others]
    )
    for lot, (peak, top) in {"A": (0.2, 90), "B": (0.7, 70)}.items():
        for x in np.linspace(0, 1, 8).tolist():
            values = {"yield": top - 100 * (x - peak) ** 2, "waste": abs(x - peak) ** 2 + (lot == "B") / 9}
            study.history.completed.append(Completed({"x0": x, "lot": lot}, values))
    assert jobs.recommend(study.snapshot).parameters["lot"] == "A"
    assert jobs.recommend(study.snapshot, {"lot": "B"}).parameters == {"x0": pytest.approx(0.7, abs=0.04), "lot": "B"}
