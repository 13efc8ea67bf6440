"""The structured GP against dense algebra, finite differences and sampling."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.spending.study import Study
from nextpoint.engine.fidelity.information import Information
from nextpoint.engine.strategies import strategy_for
from nextpoint.engine.structured.learning import Density, thinned
from nextpoint.engine.transfer.borrowed import DRIFT
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed, Relative
from tests.engine.driver import floats


@pytest.fixture(scope="module")
def planner():
    """With every kind of component: a fidelity's trend and noise, and a relative."""
    rng = np.random.default_rng(0)
    past = [Completed({"x0": a, "x1": b}, {"value": np.sin(4 * a) + b}) for a, b in rng.random((12, 2))]
    relative = Relative(Definition(name="past", parameters=floats(2)), past)
    study = Study(floats(3), [relative], seed=0, fidelity={"parameter": "x2", "target": 1}, related=["past"])
    for a, b, s in rng.random((20, 3)).tolist():
        study.tell({"x0": a, "x1": b, "x2": s}, np.sin(4 * a + 0.2) + b - s * a + 0.1 * rng.normal(), 0.1 + s)
    found = strategy_for(study.snapshot)
    found.fit(refit=True)
    return found


@pytest.fixture
def fit(planner):
    return planner.fits["value"]


def prior(gp, left, right):
    return gp.prior.between(gp.prior.features(left), gp.prior.features(right))


def test_the_density_is_the_normal_one_and_its_gradient_is_right(fit):
    structure, x, y = fit.learnt.structure, fit.gp.x, fit.gp.y
    density, known = Density(structure, x, y, np.full(len(y), 0.01)), structure.priors()

    def slow(logs):
        covariance = structure.covariance(logs)
        features = covariance.features(x)
        dense = covariance.between(features, features) + np.diag(structure.noise(logs, x) + 0.01)
        offset = logs - known.centre
        return stats.multivariate_normal.logpdf(y, cov=dense) - offset @ known.precision @ offset / 2

    logs = known.centre + np.random.default_rng(1).normal(0, 0.5, len(known.centre))
    value, gradient = density(logs)
    assert value - len(y) * np.log(2 * np.pi) / 2 == pytest.approx(slow(logs))
    differences = [(slow(logs + step) - slow(logs - step)) / 2e-5 for step in 1e-5 * np.eye(len(logs))]
    assert gradient == pytest.approx(differences, abs=1e-4)


def test_the_posterior_matches_dense_algebra_after_more_observations(fit):
    more, rows = np.split(np.random.default_rng(2).random((8, 3)), [3])
    gp = fit.gp.given(more, np.array([0.3, -1.0, 0.5]), 0.02)
    inverse, across = np.linalg.inv(prior(gp, gp.x, gp.x) + np.diag(gp.noise)), prior(gp, rows, gp.x)
    covariance = prior(gp, rows, rows) - across @ inverse @ across.T
    mean, variance = gp.moments(rows)
    assert mean == pytest.approx(across @ inverse @ gp.y, abs=1e-6)
    assert variance == pytest.approx(covariance.diagonal(), abs=1e-6)
    assert gp.covariance(rows, rows) == pytest.approx(covariance, abs=1e-6)
    assert gp.fitted() == pytest.approx(gp.mean_at(gp.x), abs=1e-6)
    assert gp.leave_one_out()[0] == pytest.approx(gp.y - inverse @ gp.y / inverse.diagonal(), abs=1e-5)
    slopes = [(gp.mean_at(rows + step) - gp.mean_at(rows - step)) / 2e-4 for step in 1e-4 * np.eye(3)]
    assert gp.moments_and_gradients(rows)[2] == pytest.approx(np.transpose(slopes), abs=1e-2)


def test_a_relatives_slopes_are_those_of_its_mean(fit):
    borrowed, rows = fit.gp.prior.others[0], np.random.default_rng(3).uniform(0.1, 0.9, (5, 3))
    moved = [borrowed.means(borrowed.features(rows + step)) for step in np.array([[1e-6, 0, 0], [-1e-6, 0, 0]])]
    assert borrowed.features(rows)[:, 1] == pytest.approx(DRIFT * (moved[0] - moved[1]) / 2e-6, abs=1e-5)


def test_the_information_is_that_of_a_truncated_normal(planner, fit):
    gp, row = fit.gp, np.array([[0.95, 0.05, 0.3]])
    site = gp.at(np.vstack([row, planner.scale.at_target(row)]))
    covariance = gp.between(site, site) + np.diag([fit.noise(row)[0], 0])
    peak = site.mean[1] + 0.5 * np.sqrt(covariance[1, 1])
    result, target = np.random.default_rng(4).multivariate_normal(site.mean, covariance, 400_000).T
    sampled = np.log(result.std() / result[target < peak].std())
    closed = np.exp(Information(gp, planner.scale, fit.noise, np.array([peak])).values(row))
    assert closed == pytest.approx(sampled, rel=0.05)


def test_thinning_keeps_the_best_the_newest_and_the_highest_rank():
    merit, rank = np.random.default_rng(5).random(1000), np.arange(1000) % 100 == 7
    kept = thinned(merit, 100, rank * 1.0)
    assert len(kept) == len(set(kept)) == 100
    assert {merit.argmax(), 999, *np.flatnonzero(rank)} <= set(kept)
