"""Integral experiments, round by round through the engine's jobs."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from nextpoint.engine import jobs
from nextpoint.engine.quadrature import memory, report, results
from nextpoint.spec.definition import Definition
from nextpoint.spec.integrals import Estimate
from nextpoint.spec.work import Completed, Demand, History
from tests.engine.driver import Study, floats

METHODS = ["vanilla", "wsabi_l", "wsabi_m"]


def normals(count, mean=0.0, std=1.0):
    prior = {"kind": "normal", "mean": mean, "std": std}
    return [{"name": f"x{index}", "type": "float", "prior": prior} for index in range(count)]


class Integration(Study):
    def __init__(self, parameters, seed=0, **integral):
        super().__init__(parameters, seed, integral=integral)

    def evaluate(self, function, count, batch=4, sem=None):
        """`function` takes the coordinates, and gives a value, a dict of metrics, None for a failure or -inf."""
        for _ in range(count // batch):
            for point in self.ask(batch):
                value = function(*point.values())
                if isinstance(value, dict) or value == -math.inf:
                    self.history.pending.remove(point)
                    zero = value == -math.inf
                    self.history.completed.append(Completed(point, {} if zero else value, zero=zero))
                else:
                    self.tell(point, value, sem)
        return self

    def report(self):
        found = report(self.snapshot)
        assert "NaN" not in (text := str(found.model_dump())) and "nan" not in text and "inf" not in text
        return found


def bump(x, y):
    return math.exp(-4 * (x - 0.4) ** 2 - 2 * (y - 0.7) ** 2)


BUMP = math.prod(
    math.sqrt(math.pi / rate) / 2 * (math.erf(rate**0.5 * (1 - centre)) + math.erf(rate**0.5 * centre))
    for rate, centre in [(4, 0.4), (2, 0.7)]
)


def assert_close(found, truth, tolerance):
    assert found.lower <= truth <= found.upper
    assert found.mean == pytest.approx(truth, rel=tolerance)


def assert_log_close(found, truth, tolerance):
    assert found.log_lower <= truth <= found.log_upper
    assert found.log_mean == pytest.approx(truth, abs=tolerance)


@pytest.fixture(scope="module")
def finished():
    return Integration(floats(2)).evaluate(bump, 32)


@pytest.mark.parametrize("method", METHODS)
def test_a_smooth_integrand_under_a_uniform_prior(method):
    found = Integration(floats(2), method=method).evaluate(bump, 32).report()
    assert_close(found, BUMP, 2e-3)
    assert found.log_mean == pytest.approx(math.log(found.mean))
    assert found.relative_error == pytest.approx(max(found.upper / found.mean - 1, 1 - found.lower / found.mean))
    assert found.relative_error < 0.02


def test_mixed_priors_are_normalised_and_log_means_log_uniform():
    parameters = [*normals(1, mean=30, std=2), {"name": "rate", "type": "float", "low": 1, "high": 100, "log": True}]
    found = Integration(parameters).evaluate(lambda x, rate: -((x - 29) ** 2) * math.sqrt(rate), 36).report()
    assert_close(found, -5 * 18 / math.log(100), 1e-3)
    assert found.log_mean is None


@pytest.mark.parametrize("method", METHODS)
def test_log_values_near_minus_a_thousand_with_a_narrow_correlated_peak(method):
    centre, covariance = np.array([1.2, -0.8]), 0.02**2 * np.array([[1, 0.95], [0.95, 1]])
    likelihood = stats.multivariate_normal(centre, covariance)
    study = Integration(normals(2), method=method, log_values=True)
    found = study.evaluate(lambda *x: likelihood.logpdf(x) - 1000, 48, batch=2).report()
    assert_log_close(found, stats.multivariate_normal.logpdf(centre, cov=covariance + np.eye(2)) - 1000, 2e-3)
    assert (found.mean, found.std, found.lower, found.upper) == (None, None, None, None)
    assert found.relative_error < 0.02
    ((prediction,),) = (each.values() for each in jobs.predict(study.snapshot, [{"x0": 1.2, "x1": -0.8}], 0.9))
    assert prediction.mean == pytest.approx(likelihood.logpdf(centre) - 1000, abs=1)


@pytest.mark.parametrize("centre", [0.5, 1.0])
def test_a_narrow_peak_inside_a_box_and_on_its_edge(centre):
    study = Integration(floats(2), method="wsabi_l", log_values=True)
    found = study.evaluate(lambda x, y: stats.norm.logpdf([x, y], [centre, 0.3], 0.01).sum(), 48).report()
    assert_log_close(found, math.log(0.5) if centre == 1 else 0, 5e-3)


def test_a_posterior_far_out_in_the_priors_tail():
    study = Integration(normals(1), method="wsabi_l", log_values=True)
    found = study.evaluate(lambda x: stats.norm.logpdf(x, 9, 0.3), 32, batch=2).report()
    assert_log_close(found, stats.norm.logpdf(9, 0, math.hypot(1, 0.3)), 1e-2)


def test_both_of_two_narrow_modes_are_found():
    study = Integration(normals(1), method="wsabi_l", log_values=True)
    found = study.evaluate(lambda x: stats.norm.logpdf(abs(x), 1, 0.08), 48, batch=2).report()
    assert_log_close(found, math.log(2) + stats.norm.logpdf(1, 0, math.hypot(1, 0.08)), 2e-2)


@pytest.mark.parametrize("method", METHODS)
def test_posterior_expectations_match_the_conjugate_answers(method):
    def told(x):
        sometimes = {"sometimes": 2 * x} if round(x * 1e6) % 4 else {}
        return {"value": stats.norm.logpdf(x, 1, 0.5), "x": x, "square": x * x, "one": 1.0} | sometimes

    found = Integration(normals(1), method=method, log_values=True).evaluate(told, 24).report().expectations
    assert set(found) == {"x", "square", "one", "sometimes"}
    for name, truth in {"x": 0.8, "square": 0.84, "sometimes": 1.6}.items():
        assert_close(found[name], truth, 2e-3)
    assert found["x"].posterior_std == pytest.approx(math.sqrt(0.2), rel=2e-3)
    assert found["x"].std < 0.01
    assert (found["one"].mean, found["one"].std) == pytest.approx((1, 0), abs=1e-9)


def test_a_signed_integrand_has_no_expectations():
    study = Integration(floats(1)).evaluate(lambda x: {"value": x - 0.3, "x": x}, 8)
    assert study.report().expectations == {}


def test_zeros_under_log_values():
    study = Integration(floats(1), method="wsabi_l", log_values=True)
    found = study.evaluate(lambda x: {"value": 4 * math.log(x - 0.4), "x": x} if x > 0.4 else -math.inf, 24).report()
    assert_close(found, 0.6**5 / 5, 5e-3)
    assert found.expectations["x"].mean == pytest.approx(0.9, abs=5e-3)


@pytest.mark.parametrize("method", METHODS)
def test_only_zeros_keep_exploring_and_never_converge(method):
    study = Integration(floats(1), method=method, relative_error=0.5).evaluate(lambda x: 0.0, 24)
    found = study.report()
    assert (found.mean, found.std, found.converged) == (0, None, False)
    assert {each.source for each in study.round.suggestions[0]} == {"initial"}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("value", [1e-300, 7.0, 1e300])
def test_a_constant_of_any_size(method, value):
    assert_close(Integration(floats(1), method=method).evaluate(lambda x: value, 8).report(), value, 1e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("log_values", [False, True])
def test_wild_values_give_finite_replies_and_no_fallback(method, log_values):
    rng = np.random.default_rng(0)
    pool = [0.0, 1e-320, 1e-30, 1.0, 1.0, 1e30, 1.7e308]
    pool += [-value for value in pool] if log_values or method == "vanilla" else []
    for choices in (pool, pool[:5], [pool[-1], 1.0]):
        study = Integration([*normals(1), floats(2)[1]], method=method, log_values=log_values)
        study.evaluate(lambda *x, choices=choices: {"value": rng.choice(choices), "other": rng.choice(pool)}, 16)
        assert study.report().evaluations == 16


@pytest.mark.parametrize("method", ["vanilla", "wsabi_l"])
def test_noisy_values_with_and_without_their_sem(method):
    rng = np.random.default_rng(0)
    for sem in (0.05, None):
        study = Integration(floats(2), method=method)
        found = study.evaluate(lambda x, y: 1 + bump(x, y) + rng.normal(0, 0.05), 32, batch=8, sem=sem).report()
        assert_close(found, 1 + BUMP, 0.03)
        assert 0.05 / math.sqrt(32) < found.std < 0.05


def test_failures_are_not_asked_for_again_and_do_not_count_as_zero():
    study = Integration(floats(2)).evaluate(lambda x, y: None if x < 0.3 and y < 0.4 else bump(x, y), 40)
    assert 0 < len(study.history.failed) < 12
    assert_close(study.report(), BUMP, 5e-3)


def test_a_batch_spreads_out_and_respects_pending_points():
    study = Integration(floats(2)).evaluate(bump, 8)
    points = [list(point.values()) for point in study.ask(4) + study.ask(4)]
    assert pdist(points).min() > 0.05


def test_fixed_values_are_held_and_a_fully_fixed_point_is_given_once():
    study = Integration([*normals(1), floats(2)[1]])
    for _ in range(2):
        assert [point["x1"] for point in study.ask(3, {"x1": 0.3})] == [0.3] * 3
        study.evaluate(bump, 8)
    assert study.ask(3, {"x0": 0.1, "x1": 0.2}) == [{"x0": 0.1, "x1": 0.2}]
    assert study.ask(1, {"x0": 0.1, "x1": 0.2}) == []


def test_it_converges_at_the_requested_error_and_not_before():
    study = Integration(floats(2), relative_error=1e-4)
    while not (found := study.report()).converged:
        assert found.relative_error is None or found.relative_error > 1e-4 or found.evaluations < 24
        study.evaluate(bump, 4)
    assert_close(found, BUMP, 1e-4)
    assert 24 <= found.evaluations < 70
    assert jobs.suggest(study.snapshot, [], refit=True).converged


def test_rounds_are_pure_and_do_not_depend_on_how_much_is_demanded(finished):
    one, again, more = (jobs.suggest(finished.snapshot, [Demand(count)], refit=True) for count in (1, 1, 3))
    assert one.suggestions == again.suggestions == [more.suggestions[0][:1]]
    assert one.state == more.state != finished.state
    assert jobs.suggest(finished.snapshot, [Demand()], refit=False).state == finished.state
    assert report(replace(finished.snapshot, state=one.state)) == finished.report()
    assert jobs.recommend(finished.snapshot) is None


def test_history_ends_with_the_estimate_and_a_correction_replaces_it(finished):
    found = finished.report()
    assert [entry.evaluations for entry in found.history] == list(range(4, 33, 4))
    assert found.history[-1].mean == found.mean
    state = jobs.suggest(finished.snapshot, [], refit=True).state
    doubled = [replace(trial, values={"value": 2 * trial.values["value"]}) for trial in finished.history.completed]
    corrected = report(replace(finished.snapshot, history=History(doubled), state=state))
    assert corrected.history[:-1] == found.history[:-1]
    assert_close(corrected, 2 * BUMP, 1e-3)


def test_history_is_bounded_and_keeps_both_ends():
    history = []
    for count in range(3, 1000):
        history = memory.extended(history, Estimate(evaluations=count))
    counts = np.array([entry.evaluations for entry in history])
    assert (len(counts), counts[0], counts[-1]) == (memory.HISTORY_LENGTH, 3, 999)
    assert (np.diff(counts) <= np.maximum(1, 0.1 * counts[1:])).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_narrowed_range_starts_a_new_history_and_uses_the_results_outside(finished, method):
    parameters = [floats(2)[0] | {"high": 0.4}, floats(2)[1]]
    definition = Definition(name="f", parameters=parameters, integral={"method": method}, seed=0)
    found = report(replace(finished.snapshot, definition=definition))
    assert_close(found, BUMP * math.erf(0.8) / (math.erf(0.8) + math.erf(1.2)) / 0.4, 3e-3)
    assert len(found.history) == 1


@pytest.mark.parametrize("state", [{}, {"integral": 3}, {"fits": {"value": []}}])
def test_a_foreign_state_is_ignored(finished, state):
    assert_close(report(replace(finished.snapshot, state=state)), BUMP, 1e-3)


def test_imports_with_duplicates_and_more_than_the_model_holds(monkeypatch):
    monkeypatch.setattr(results, "MOST_RESULTS", 60)
    study = Integration(floats(2), method="wsabi_m")
    assert study.report().mean is None and jobs.predict(study.snapshot, [{"x0": 0, "x1": 0}], 0.9) is None
    for x, y in np.repeat(np.random.default_rng(0).random((200, 2)), 2, axis=0).tolist():
        study.tell({"x0": x, "x1": y}, bump(x, y))
    found = study.report()
    assert found.evaluations == 400
    assert_close(found, BUMP, 1e-2)
    assert study.ask() and study.round.suggestions[0][0].source == "model"


@pytest.mark.parametrize("method", METHODS)
def test_predictions_are_in_the_users_units(finished, method):
    definition = Definition(name="f", parameters=floats(2), integral={"method": method}, seed=0)
    (found,) = jobs.predict(replace(finished.snapshot, definition=definition), [{"x0": 0.2, "x1": 0.5}], 0.99)
    assert_close(found["value"], bump(0.2, 0.5), 1e-2)
    assert 0 < found["value"].std < 0.01
