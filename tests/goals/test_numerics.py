"""The closed forms against BoTorch, moocore, SciPy, Monte Carlo and finite differences."""

import math
from dataclasses import replace

import moocore
import numpy as np
import pytest
import torch
from botorch.acquisition.multi_objective import ExpectedHypervolumeImprovement
from botorch.models import ModelList
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
from scipy.stats import norm

from nextpoint.engine.acquisition import boxes as partition
from nextpoint.engine.acquisition.hypervolume import LogEHVI, LogHypervolumeImprovement, LogProbabilityOfNonDominance
from nextpoint.engine.acquisition.weights import log_feasibility
from nextpoint.engine.models.outcome import Training
from nextpoint.engine.models.posteriors import moments
from nextpoint.engine.models.results import Results
from nextpoint.engine.models.surrogates import fit_gp
from nextpoint.engine.models.warp import Warp
from nextpoint.engine.optim.search import evaluate, evaluate_with_gradient
from nextpoint.space import Space
from nextpoint.spec import fronts
from nextpoint.spec.definition import Definition
from tests.engine.driver import floats

SPACE = Space(Definition(name="test", parameters=floats(3)))
X, ROWS = np.split(np.random.default_rng(0).random((14, 3)), [9])
VALUES = np.exp(np.sin(4 * X @ np.random.default_rng(1).standard_normal((3, 4))))


def fitted(values, sign=-1):
    return fit_gp(Training(SPACE, Results(X, values, np.full(len(X), np.nan)), sign=sign))


def bent(values):
    fit = fitted(values)
    return replace(fit, warp=Warp.of(values, -1, softness=0.3))


def uncovered(points, reference):
    everything = partition.Boxes.above(reference, points.max(axis=0))
    return everything.without(moocore.filter_dominated(points, maximise=True), np.random.default_rng(0))


def within(fit, low, high):
    return log_feasibility([(fit, (low, high))])


def improvement(fits, reference=-1.5, kind=LogEHVI, **settings):
    latent = np.column_stack([fit.model.train_targets for fit in fits])
    return kind(fits, uncovered(latent, np.full(len(fits), reference)), **settings), latent


def on_a_sphere(count, objectives):
    points = np.abs(np.random.default_rng(0).standard_normal((count, objectives)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.mark.parametrize(("objectives", "count", "error"), [(2, 50, 1e-9), (4, 50, 1e-9), (6, 150, 0.1)])
def test_the_boxes_and_the_front_fill_the_cube(objectives, count, error):
    points = on_a_sphere(count, objectives)
    boxes = uncovered(points, np.zeros(objectives))
    volume = boxes.weights @ (np.minimum(boxes.high, 1) - boxes.low).prod(axis=1)
    assert volume == pytest.approx(1 - moocore.hypervolume(-points, ref=np.zeros(objectives)), rel=error)
    assert (boxes.weights > 1).any() == (objectives == 6)
    assert len(boxes.low) <= partition.MOST_BOXES


@pytest.mark.parametrize("objectives", [2, 4])
def test_expected_hypervolume_improvement_is_botorchs(objectives):
    fits = [fitted(column) for column in VALUES.T[:objectives]]
    score, latent = improvement(fits)
    reference = torch.full((objectives,), -1.5, dtype=torch.float64)
    partitioning = FastNondominatedPartitioning(reference, torch.tensor(latent))
    theirs = ExpectedHypervolumeImprovement(ModelList(*(fit.model for fit in fits)), reference.tolist(), partitioning)
    expected = theirs(torch.tensor(ROWS[:, None])).detach().numpy() * math.prod(fit.warp.scale for fit in fits)
    assert np.exp(evaluate(score, ROWS)) == pytest.approx(expected, rel=1e-4, abs=1e-12)


def test_under_a_warp_the_volume_is_still_in_the_users_units():
    fits = [bent(column) for column in VALUES.T[:2]]
    score, latent = improvement(fits)

    def gaps(rows):
        return np.column_stack([fit.warp.gaps(fit.warp.values(each)) for fit, each in zip(fits, rows.T, strict=True)])

    row = ROWS[[evaluate(score, ROWS).argmax()]]
    mean, variance = np.hstack([moments(fit.model, row) for fit in fits])
    draws = mean + np.sqrt(variance) * norm.ppf(torch.quasirandom.SobolEngine(2, scramble=True, seed=0).draw(2048))
    front, volume = gaps(latent), moocore.Hypervolume(ref=gaps(np.full((1, 2), -1.5))[0])
    expected = np.mean([volume(np.vstack([front, draw])) for draw in gaps(draws)]) - volume(front)
    assert np.exp(evaluate(score, row)[0]) == pytest.approx(expected, rel=0.02)


def test_the_other_acquisitions_on_a_front_equal_brute_force():
    fits = [fitted(column) for column in VALUES.T[:2]]
    probability, latent = improvement(fits, kind=LogProbabilityOfNonDominance, margin=0.1)
    mean, variance = np.stack([moments(fit.model, ROWS) for fit in fits], axis=-1)
    draws = mean + np.sqrt(variance) * np.random.default_rng(0).standard_normal((40_000, *mean.shape)) - 0.1
    adds = (draws > -1.5).all(axis=-1) & (draws[:, :, None] > latent).any(axis=-1).all(axis=-1)
    assert np.exp(evaluate(probability, ROWS)) == pytest.approx(adds.mean(axis=0), abs=0.01)
    volume = moocore.Hypervolume(ref=[-1.5, -1.5], maximise=True)
    gains = np.array([volume(np.vstack([latent, hope])) - volume(latent) for hope in mean + 2 * np.sqrt(variance)])
    found = np.exp(evaluate(improvement(fits, kind=LogHypervolumeImprovement, kappa=2)[0], ROWS))
    assert gains.max() > 0.1
    assert found / math.prod(fit.warp.scale for fit in fits) == pytest.approx(gains, abs=0.01)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("low", "high"), [(-math.inf, 1.1), (0.9, math.inf), (0.7, 1.4)])
def test_the_chance_of_feasibility_is_the_normal_mass_between_the_bounds(low, high, sign):
    fit = fitted(VALUES[:, 0], sign=sign)
    beliefs = [norm(each.mean, each.std) for each in fit.forecast(ROWS).predictions(0.9)]
    expected = [belief.cdf(high) - belief.cdf(low) for belief in beliefs]
    assert np.exp(evaluate(within(fit, low, high), ROWS)) == pytest.approx(expected, abs=1e-9)


def test_a_count_that_sits_on_its_bound_is_feasible():
    errors = np.maximum(np.round(4 * X[:, 0] - 2), 0)
    assert np.exp(evaluate(within(fitted(errors), -math.inf, 0), X[errors == 0])).min() > 0.95


@pytest.mark.parametrize(
    "make",
    [
        lambda: improvement([bent(column) for column in VALUES.T[:3]])[0],
        lambda: improvement([fitted(column) for column in VALUES.T[:2]], reference=40.0)[0],
        lambda: within(fitted(VALUES[:, 0]), 0.7, 1.4),
        lambda: within(fitted(VALUES[:, 0]), 50, math.inf),
        lambda: improvement([fitted(column) for column in VALUES.T[:2]], kind=LogHypervolumeImprovement, kappa=2)[0],
        lambda: improvement([fitted(each) for each in VALUES.T[:2]], kind=LogProbabilityOfNonDominance, margin=0.1)[0],
    ],
    ids=["hypervolume", "hypervolume far out of reach", "range", "bound far out of reach", "bound", "probability"],
)
def test_gradients_match_finite_differences(make):
    score = make()
    values, gradients = evaluate_with_gradient(score, ROWS)
    differences = [(evaluate(score, ROWS + step) - evaluate(score, ROWS - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert values == pytest.approx(evaluate(score, ROWS))
    assert gradients == pytest.approx(np.transpose(differences), rel=1e-3, abs=1e-4)
    assert np.abs(gradients).max() > 0.1


def test_the_sampled_hypervolume_is_near_the_exact_one(monkeypatch):
    losses, reference = on_a_sphere(40, 6) * 10.0 ** np.arange(6), 1.1 * 10.0 ** np.arange(6)
    exact = fronts.hypervolume(losses, reference)
    monkeypatch.setattr(fronts, "EXACT_STEPS", 0)
    assert 0 < abs(fronts.hypervolume(losses, reference) / exact - 1) < 0.01
