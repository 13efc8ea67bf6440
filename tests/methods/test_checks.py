"""The conformal correction's promise, the model's scorecard, and importance."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm, qmc

from nextpoint.engine import jobs
from nextpoint.engine.analysis.calibration import calibration
from nextpoint.engine.analysis.conformal import STEP, normal_reach, tracked_reaches
from nextpoint.engine.analysis.importance import importance
from nextpoint.engine.models.forecast import Forecast
from nextpoint.engine.models.warp import Warp
from nextpoint.spec.work import Completed
from tests.engine.driver import Study, floats

RNG = np.random.default_rng(0)
ERRORS = {
    "heavy tails": RNG.standard_cauchy(2_000),
    "changing scale": RNG.standard_normal(2_000) * np.repeat([0.2, 8, 1, 30], 500),
    "drift": np.linspace(0.1, 50, 2_000) * RNG.random(2_000),
    "overcautious": 0.05 * RNG.standard_normal(2_000),
}


@pytest.mark.parametrize("name", ERRORS)
def test_corrected_intervals_cover_where_raw_ones_do_not(name):
    errors = np.abs(ERRORS[name])
    assert not 0.87 < np.mean(errors <= normal_reach(0.9)) < 0.93
    assert 0.87 < np.mean(errors <= tracked_reaches(errors, 0.9)[:-1]) < 0.93


@pytest.mark.parametrize("errors", [*ERRORS.values(), np.tile([0.1] * 7 + [1e5] * 3, 30), np.full(300, 2.0)])
@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_the_documented_bound_holds_for_any_sequence(errors, level):
    reaches = tracked_reaches(errors, level)
    owed = np.log(reaches[-1] / reaches[0]) / (STEP * len(errors))
    narrower, wider = (np.mean(np.abs(errors) <= reaches[:-1] * np.exp(side * STEP / 2)) for side in (-1, 1))
    assert narrower - 1e-9 <= level - owed <= wider + 1e-9


def test_a_higher_level_never_gives_a_narrower_interval():
    reaches = [tracked_reaches(ERRORS["heavy tails"], level) for level in (0.5, 0.8, 0.9, 0.901, 0.99)]
    assert (np.diff(reaches, axis=0) > 0).all()


def overconfident(softness):
    """A study whose stored forecasts were three times too narrow, with their forecasts and latent errors."""
    study, rng = Study(floats(1)), np.random.default_rng(1)
    warp = Warp.of(np.array([5.0, 6, 9, 30]), -1, softness)
    forecasts = [Forecast(warp, rng.normal(size=1), np.array([0.03]), np.array([0.01])) for _ in range(80)]
    errors = 3 * rng.standard_normal(80)
    for forecast, error in zip(forecasts, errors, strict=True):
        value = warp.values(forecast.mean + 0.2 * error).item()
        study.history.completed.append(
            Completed({"x0": rng.random()}, {"value": value}, forecast={"value": forecast.stored()})
        )
    return study, forecasts, errors


@pytest.mark.parametrize("softness", [None, 0.5])
def test_the_scorecard_is_of_the_stored_forecasts_in_the_users_units(softness):
    study, forecasts, errors = overconfident(softness)
    checks = calibration(study.snapshot)["value"]
    warp = forecasts[0].warp
    jacobian = (warp.latent(study.values - 1e-6) - warp.latent(study.values + 1e-6)) / 2e-6
    assert checks.forecasts.log_score == pytest.approx(-np.log(norm.pdf(errors) / 0.2 * jacobian).mean())
    assert checks.forecasts.coverage == np.mean(np.abs(errors) <= norm.ppf(0.95))
    assert checks.corrected_coverage > checks.forecasts.coverage + 0.25


def test_predict_widens_its_intervals_and_nothing_else():
    study, *_ = overconfident(None)
    unchecked = replace(study.history, completed=[replace(each, forecast=None) for each in study.history.completed])
    raw, corrected = (
        jobs.predict(snapshot, [{"x0": 0.5}], 0.9)[0]["value"]
        for snapshot in (replace(study.snapshot, history=unchecked), study.snapshot)
    )
    assert (corrected.mean, corrected.std) == (raw.mean, raw.std)
    assert corrected.lower < raw.lower < raw.upper < corrected.upper
    assert corrected.upper - corrected.lower > 2 * (raw.upper - raw.lower)


def test_importance_recovers_the_sobol_indices_of_ishigami():
    study = Study(floats(4))
    for row in qmc.Sobol(4, rng=0).random(256):
        x = np.pi * (2 * row - 1)
        value = np.sin(x[0]) + 7 * np.sin(x[1]) ** 2 + 0.1 * x[2] ** 4 * np.sin(x[0])
        study.tell({f"x{index}": each for index, each in enumerate(row.tolist())}, float(value))
    first, second, both = 0.5 * (1 + 0.1 * np.pi**4 / 5) ** 2, 49 / 8, 0.01 * np.pi**8 * (1 / 18 - 1 / 50)
    main, total = np.array([[first, second, 0, 0], [first + both, second, both, 0]]) / (first + second + both)
    found = importance(study.snapshot)
    assert list(found.importance["value"]) == ["x0", "x1", "x2", "x3"]
    for ours, known in ((found.main_effects, main), (found.total_effects, total)):
        assert list(ours["value"].values()) == pytest.approx(known, abs=0.03)


@pytest.mark.parametrize("scale", [1e301, 1e-300])
def test_the_scorecard_scales_with_extreme_results(scale):
    plain, scaled = Study(floats(1)), Study(floats(1))
    for x in np.linspace(0, 1, 9).tolist():
        plain.tell({"x0": x}, value := 2 + np.sin(9 * x))
        scaled.tell({"x0": x}, scale * value)
    first, second = (calibration(each.snapshot)["value"].leave_one_out for each in (plain, scaled))
    assert (second.rmse / scale, second.points[3].upper / scale) == pytest.approx(
        (first.rmse, first.points[3].upper), rel=1e-3
    )
    assert second.log_score - np.log(scale) == pytest.approx(first.log_score, abs=1e-3)
