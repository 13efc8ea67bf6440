"""Each acquisition against a closed form, Monte Carlo, BoTorch, or brute force on a grid."""

import numpy as np
import pytest
import torch
from botorch.acquisition import ProbabilityOfImprovement, UpperConfidenceBound, qKnowledgeGradient
from botorch.acquisition.predictive_entropy_search import qPredictiveEntropySearch
from botorch.models import SingleTaskGP
from botorch.sampling import SobolQMCNormalSampler
from gpytorch.kernels import MaternKernel
from gpytorch.means import ZeroMean
from scipy.special import entr
from scipy.stats import norm

from nextpoint.engine.acquisition import utilities
from nextpoint.engine.acquisition.utilities import PI_MARGIN, UTILITIES, Inputs, growing_kappa
from nextpoint.engine.analysis.acquisition import acquisition
from nextpoint.engine.analysis.predictions import readable_models
from nextpoint.engine.models.combined import Mixture
from nextpoint.engine.models.posteriors import moments
from nextpoint.engine.models.warp import Warp
from nextpoint.engine.optim.search import evaluate, evaluate_with_gradient
from tests.engine.driver import Study, floats

GRID = np.linspace(0, 1, 21)[:, None]
BEST, KAPPA = 0.8, 1.7


def gp_of(seed, noise=0.02, lengthscale=0.2):
    """BoTorch's own, since an acquisition sees only a model's posterior."""
    x = torch.tensor(np.random.default_rng(seed).random((5, 1)))
    kernel, y = MaternKernel().double(), torch.sin(9 * x + seed)
    kernel.lengthscale = lengthscale
    modules = {"covar_module": kernel, "mean_module": ZeroMean(), "outcome_transform": None}
    return SingleTaskGP(x, y, torch.full_like(y, noise), **modules).requires_grad_(False)


def built(kind, *gps, seed=0):
    torch.manual_seed(0)
    model = Mixture(gps) if gps[1:] else gps[0]
    inputs = Inputs(model, BEST, GRID[:1], KAPPA, np.random.default_rng(seed), lambda: GRID)
    inputs.margin = PI_MARGIN
    return UTILITIES[kind].build(inputs)


def quantity(kind, *gps):
    return UTILITIES[kind].in_units(evaluate(built(kind, *gps), GRID), BEST, Warp(1, 0, 1, 1))


def functions(gp, count):
    """Drawn by NumPy, which shares no code with the acquisitions."""
    normal = gp.posterior(torch.tensor(GRID)).distribution
    mean, covariance = normal.mean.detach().numpy(), normal.covariance_matrix.detach().numpy()
    return np.random.default_rng(1).multivariate_normal(mean, covariance, count)


def test_closed_forms_botorch_and_monte_carlo_agree():
    gp = gp_of(0)
    mean, variance = moments(gp, GRID)
    std, drawn, rows = np.sqrt(variance), functions(gp, 400_000), torch.tensor(GRID[:, None])
    z, threshold = (mean - BEST) / std, BEST + PI_MARGIN
    improvement = std * (z * norm.cdf(z) + norm.pdf(z))
    expected = {
        "pi": (norm.sf(threshold, mean, std), (drawn > threshold).mean(axis=0)),
        "ei": (improvement, np.maximum(drawn - BEST, 0).mean(axis=0)),
        "expected_loss": (BEST + improvement, np.maximum(drawn, BEST).mean(axis=0)),
        "lcb": (mean + KAPPA * std, np.quantile(drawn, norm.cdf(KAPPA), axis=0)),
    }
    for kind, (closed_form, monte_carlo) in expected.items():
        assert quantity(kind, gp) == pytest.approx(closed_form, rel=1e-9), kind
        assert quantity(kind, gp) == pytest.approx(monte_carlo, abs=0.01), kind
    botorchs = {"pi": ProbabilityOfImprovement(gp, threshold), "lcb": UpperConfidenceBound(gp, KAPPA**2)}
    for kind, theirs in botorchs.items():
        assert quantity(kind, gp) == pytest.approx(theirs(rows).detach().numpy(), abs=1e-6)


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_quantities_are_in_the_users_units_and_direction(direction):
    points = [{"x0": x} for x in np.linspace(0.03, 0.97, 12)]
    found = {}
    for settings in ({"kind": "ei"}, {"kind": "expected_loss"}, {"kind": "lcb", "kappa": 2}):
        study = Study(floats(1), objectives=[{"direction": direction}], acquisition=settings)
        for x in (0, 0.2, 0.45, 0.6, 1):
            study.tell({"x0": x}, 500 + 40 * np.exp(np.sin(7 * x)), sem=0.0)
        found[settings["kind"]] = acquisition(study.snapshot, points).quantities
    models, sign = readable_models(study.snapshot), study.definition.objectives[0].sign
    forecast = models.outcomes["value"].forecast(models.space.encode(points))
    normals = norm.ppf((np.arange(100_000)[:, None] + 0.5) / 100_000)
    merits = sign * forecast.warp.values(forecast.mean + np.sqrt(forecast.variance) * normals)
    best = (sign * study.values).max()
    assert max(found["ei"]) > 0.1
    assert found["ei"] == pytest.approx(np.maximum(merits - best, 0).mean(axis=0), abs=0.01)
    assert found["expected_loss"] == pytest.approx(sign * np.maximum(merits, best).mean(axis=0), abs=0.01)
    assert found["lcb"] == pytest.approx(sign * np.quantile(merits, norm.cdf(2), axis=0), abs=0.05)


def test_kappa_grows_on_the_published_schedule():
    # beta = 2 log(|D| t^2 pi^2 / (6 delta)), worked by hand for |D| = 100, t = 10 and delta = 0.1.
    assert 5 * growing_kappa(10, 100) ** 2 == pytest.approx(24.021, abs=1e-3)
    study = Study(floats(1), acquisition={"kind": "lcb"})
    kappas = [study.run(lambda p: p["x0"] ** 2, 6).round.model.hyperparameters["value"]["kappa"] for _ in range(2)]
    assert kappas == [growing_kappa(6, np.inf), growing_kappa(12, np.inf)]
    assert kappas[0] < kappas[1]


@pytest.mark.parametrize("kind", ["pi", "ei", "lcb", "expected_loss"])
def test_acquisitions_average_over_the_draws(kind):
    gps = [gp_of(0, lengthscale=each) for each in (0.1, 0.2, 0.5)]
    assert quantity(kind, *gps) == pytest.approx(np.mean([quantity(kind, gp) for gp in gps], axis=0))


@pytest.mark.parametrize("kind", ["pi", "ei", "lcb", "thompson"])
def test_gradients_match_differences(kind):
    function = built(kind, gp_of(0, lengthscale=0.1), gp_of(0))
    differences = (evaluate(function, GRID + 1e-6) - evaluate(function, GRID - 1e-6)) / 2e-6
    assert evaluate_with_gradient(function, GRID)[1][:, 0] == pytest.approx(differences, rel=1e-3, abs=1e-2)


def test_thompson_paths_have_the_posteriors_moments_between_the_contenders_too():
    gp, between = gp_of(0), GRID[:-1] + 0.025
    paths = np.array([evaluate(built("thompson", gp, seed=seed), between) for seed in range(60)])
    mean, variance = moments(gp, between)
    errors = (paths - mean) / np.sqrt(variance)
    assert np.abs(errors.mean(axis=0)).max() < 0.5
    assert errors.std() == pytest.approx(1, abs=0.2)


def information(labels, drawn, noise):
    """The mutual information, in nats, between a label of each function and a noisy result at each grid point."""
    results = drawn + np.sqrt(noise) * np.random.default_rng(2).standard_normal(drawn.shape)
    found = []
    for column in results.T:
        joint = np.histogram2d(quantile_bins(column), labels, bins=(32, labels.max() + 1))[0] / len(labels)
        found.append(entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum() - entr(joint).sum())
    return np.array(found)


def information_by_truncation(gp, maxima, noise):
    """The mean drop in a result's entropy when the function there is cut off at a maximum, by quadrature."""
    mean, variance = moments(gp, GRID)
    ceilings = (np.quantile(maxima, (np.arange(200) + 0.5) / 200)[:, None] - mean) / np.sqrt(variance)
    z, share = np.linspace(-7, 7, 401)[:, None, None], variance / (variance + noise)
    density = norm.pdf(z) * norm.cdf((ceilings - np.sqrt(share) * z) / np.sqrt(1 - share)) / norm.cdf(ceilings)
    return norm.entropy() - np.trapezoid(entr(density), z, axis=0).mean(axis=0)


def quantile_bins(numbers):
    return np.searchsorted(np.quantile(numbers, np.arange(1, 32) / 32), numbers)


@pytest.mark.parametrize(("seed", "noise"), [(0, 0.05), (2, 0.001), (4, 0.01)])
def test_entropy_searches_agree_with_brute_force(seed, noise, monkeypatch):
    monkeypatch.setattr(utilities, "OPTIMA", 1_000)
    gp = gp_of(seed, noise)
    drawn = functions(gp, 60_000)
    about_location = information(drawn.argmax(axis=1), drawn, noise)
    about_value = information(quantile_bins(drawn.max(axis=1)), drawn, noise)
    assert quantity("entropy_search", gp) == pytest.approx(about_location, abs=0.05)
    assert quantity("predictive_entropy_search", gp) == pytest.approx(about_location, abs=0.06)
    # Max-value entropy search counts only what f(x) <= max f tells, so it ranks as the whole information does.
    found = quantity("max_value_entropy_search", gp)
    assert found == pytest.approx(information_by_truncation(gp, drawn.max(axis=1), noise), abs=0.03)
    assert np.corrcoef(found, about_value)[0, 1] > 0.9
    assert about_value[found.argmax()] > 0.9 * about_value.max()


def test_botorchs_predictive_entropy_search_still_falls_short():
    """The reason for having our own. When this fails, use BoTorch's."""
    gp = gp_of(0, 0.05)
    drawn = functions(gp, 20_000)
    winners = drawn.argmax(axis=1)
    theirs = qPredictiveEntropySearch(gp, torch.tensor(GRID[winners[:64]]))(torch.tensor(GRID[:, None]))
    assert theirs.max() < 0.6 * information(winners, drawn, 0.05).max()


def test_knowledge_gradient_equals_botorchs_fantasies_maximised_on_the_grid():
    gp, rows = gp_of(0), torch.tensor(GRID)
    sampler = SobolQMCNormalSampler(torch.Size([256]), seed=0)
    with torch.no_grad():
        fantasies = gp.fantasize(rows[:, None], sampler, observation_noise=rows.new_full((1, 1), 0.02))
        winners = rows[fantasies.posterior(rows).mean[..., 0].argmax(dim=-1)].transpose(0, 1)
        one_shot = qKnowledgeGradient(gp, 256, sampler, current_value=torch.tensor(moments(gp, GRID)[0].max()))
        theirs = one_shot(torch.cat([rows[:, None], winners], dim=1)).numpy()
    assert theirs.max() > 0.1
    assert quantity("knowledge_gradient", gp) == pytest.approx(theirs, abs=0.005)
