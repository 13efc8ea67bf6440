"""The closed forms against GPyTorch and BoTorch."""

import gpytorch
import numpy as np
import pytest
import torch
from botorch.acquisition import LogExpectedImprovement, qLogExpectedImprovement, qLogNoisyExpectedImprovement
from botorch.optim import optimize_acqf
from botorch.sampling import SobolQMCNormalSampler
from scipy.optimize import approx_fprime

from nextpoint.engine.gp import GP
from nextpoint.engine.hyperparameters import Density, priors
from nextpoint.engine.likelihood import log_likelihood
from nextpoint.engine.scores import Bound, LogEI, LogProbability, NoisyLogEI, TensorScore
from nextpoint.engine.shape import Layout, ShapedDensity
from nextpoint.engine.trend import Basis, Trend, term_covariances

RNG = np.random.default_rng(0)
X, QUERIES = RNG.random((30, 3)), RNG.random((12, 3))
Y = np.sin(5 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.05 * RNG.standard_normal(30)
SETTINGS = {"lengthscales": np.array([0.3, 0.8, 1.7]), "outputscale": 1.3, "noise": RNG.uniform(1e-4, 0.02, 30)}
# The last column stands for a category.
SHAPE = {
    "tilt": np.array([[1, 0.4, 0], [-0.7, 1, 0], [0, 0, 1]]),
    "trend": Trend(Basis(np.array([True, True, False]), 3), np.array([0.5, 0.2, 0.1, 0.3])),
}

every_shape = pytest.mark.parametrize("shape", [{}, SHAPE], ids=["stationary", "tilt and trend"])
every_kernel = pytest.mark.parametrize("kernel", ["se", "matern32", "matern52"])


@every_kernel
def test_likelihood_and_gradient_equal_gpytorchs(kernel):
    fast = log_likelihood(X, Y, kernel=kernel, mean=0.2, **SETTINGS)
    model = GP(X, Y, kernel=kernel, mean=0.2, **SETTINGS).stock.train()
    y, noise = torch.tensor(Y, requires_grad=True), model.likelihood.noise_covar.noise.requires_grad_()
    value = len(Y) * gpytorch.ExactMarginalLogLikelihood(model.likelihood, model)(model(*model.train_inputs), y)
    value.backward()

    def by_log(raw):
        return (raw.grad * torch.nn.functional.softplus(raw) / torch.sigmoid(raw)).detach().squeeze()

    assert fast.value == pytest.approx(value.item(), rel=1e-9)
    scaled = model.covar_module
    np.testing.assert_allclose(fast.by_log_lengthscales, by_log(scaled.base_kernel.raw_lengthscale), rtol=1e-6)
    np.testing.assert_allclose(fast.by_log_outputscale, by_log(scaled.raw_outputscale), rtol=1e-6)
    np.testing.assert_allclose(fast.by_noise, noise.grad, rtol=1e-6)
    np.testing.assert_allclose(fast.by_y, y.grad, rtol=1e-6)


def test_likelihood_with_tilt_and_trend_equals_gpytorchs():
    trend = SHAPE["trend"]
    features = trend.basis(X)
    added = trend.variances * SETTINGS["outputscale"], term_covariances(features)
    fast = log_likelihood(
        X, Y - features.mean, kernel="matern52", mean=0.2, tilt=SHAPE["tilt"], added=added, **SETTINGS
    )
    model = GP(X, Y, kernel="matern52", mean=0.2, **SETTINGS, **SHAPE).stock.train()
    tilted, quadratic = model.covar_module.base_kernel.kernels
    tilted.tilt.requires_grad_()
    likelihood = gpytorch.ExactMarginalLogLikelihood(model.likelihood, model)
    value = len(Y) * likelihood(model(*model.train_inputs), model.train_targets)
    value.backward()
    assert fast.value == pytest.approx(value.item(), rel=1e-9)
    np.testing.assert_allclose(fast.by_tilt, tilted.tilt.grad, rtol=1e-6)
    np.testing.assert_allclose(fast.by_log_added, quadratic.log_variances.grad, rtol=1e-6)


def test_the_most_likely_mean_is_stationary():
    evidence = log_likelihood(X, Y, kernel="se", mean=None, **SETTINGS)
    assert evidence.by_y.sum() == pytest.approx(0, abs=1e-8)
    assert GP(X, Y, kernel="se", mean=None, **SETTINGS).mean == pytest.approx(evidence.mean)


@pytest.mark.parametrize("warped", [True, False])
@pytest.mark.parametrize("told", [0, 15, 30])
@pytest.mark.parametrize("shaped", [True, False])
def test_the_density_gradient_equals_finite_differences(warped, told, shaped):
    sem = np.where(np.arange(30) < told, 0.05, np.nan)
    density = Density(X, Y - Y.min(), sem, priors((1, 2)), warped=warped)
    if shaped:
        density = ShapedDensity(density, Layout((1, 1, 1), (True, True, False)))
    prior = density.priors
    logs = prior.centre + np.random.default_rng(1).uniform(0, 1, len(prior.centre))
    expected = approx_fprime(logs, lambda logs: density("matern52", logs)[0], 1e-6)
    np.testing.assert_allclose(density("matern52", logs)[1], expected, atol=1e-3)


@every_kernel
@every_shape
def test_posterior_equals_gpytorchs_also_after_conditioning(kernel, shape):
    gp = GP(X, Y, kernel=kernel, mean=None, **SETTINGS, **shape)
    for model in (gp, gp.given(QUERIES[:3] + 0.1, np.array([0.5, -1, 2]), 1e-3).given(QUERIES[3:4] + 0.1, Y[:1])):
        posterior = model.posterior(torch.tensor(QUERIES))
        np.testing.assert_allclose(model.moments(QUERIES)[0], posterior.mean.detach()[:, 0], atol=1e-8)
        np.testing.assert_allclose(model.moments(QUERIES)[1], posterior.variance.detach()[:, 0], atol=1e-8)
        expected = posterior.distribution.covariance_matrix.detach()[:5]
        np.testing.assert_allclose(model.covariance(QUERIES[:5], QUERIES), expected, atol=1e-8)
    np.testing.assert_allclose(gp.fitted(), gp.moments(X)[0], atol=1e-9)


def test_leave_one_out_equals_refitting():
    rest = GP(X[1:], Y[1:], kernel="se", mean=0.2, **SETTINGS | {"noise": SETTINGS["noise"][1:]})
    mean, variance = rest.moments(X[:1])
    means, variances = GP(X, Y, kernel="se", mean=0.2, **SETTINGS).leave_one_out()
    assert (means[0], variances[0]) == pytest.approx((mean[0], variance[0] + SETTINGS["noise"][0]))


@every_kernel
@pytest.mark.parametrize("best", [-3.0, 1.0, 30.0, 1e5])
def test_log_ei_and_its_gradient_equal_botorchs(kernel, best):
    gp = GP(X, Y, kernel=kernel, mean=None, **SETTINGS)
    values, gradients = LogEI(gp, best).values_and_gradients(QUERIES)
    for acquisition in (LogExpectedImprovement(gp.stock, best), LogEI(gp, best)):
        stock_values, stock_gradients = TensorScore(acquisition).values_and_gradients(QUERIES)
        np.testing.assert_allclose(values, stock_values, rtol=1e-7)
        np.testing.assert_allclose(gradients, stock_gradients, rtol=1e-3 if best > 100 else 1e-6)
    np.testing.assert_allclose(LogEI(gp, best).values(QUERIES), values)


@every_shape
def test_noisy_log_ei_and_its_gradient_equal_autograds(shape):
    score = NoisyLogEI(GP(X, Y, kernel="matern52", mean=None, **SETTINGS, **shape), 1.0, 0.05)
    for fast, stock in zip(*(each.values_and_gradients(QUERIES) for each in (score, TensorScore(score))), strict=True):
        np.testing.assert_allclose(fast, stock, rtol=1e-6)


def test_the_other_scores_gradients_equal_finite_differences():
    gp = GP(X, Y, kernel="matern52", mean=None, **SETTINGS)
    for score in (Bound(gp, -1.0), LogProbability(gp, 0.5, noise=0.1, weight=2)):
        for row, gradient in zip(QUERIES, score.values_and_gradients(QUERIES)[1], strict=True):
            expected = approx_fprime(row, lambda row, score=score: score.values(row[None])[0], 1e-7)
            np.testing.assert_allclose(gradient, expected, atol=1e-3)


@every_shape
def test_the_model_works_under_stock_monte_carlo_acquisitions(shape):
    gp = GP(X, Y, kernel="matern52", mean=None, **SETTINGS, **shape)
    sampled = qLogExpectedImprovement(gp, -1.0, sampler=SobolQMCNormalSampler(torch.Size([2048]), seed=0))
    np.testing.assert_allclose(TensorScore(sampled).values(QUERIES), LogEI(gp, -1.0).values(QUERIES), atol=0.02)
    torch.manual_seed(0)
    noisy = qLogNoisyExpectedImprovement(gp.stock, torch.tensor(X))
    bounds = torch.tensor([[0.0] * 3, [1.0] * 3], dtype=torch.float64)
    batch, _ = optimize_acqf(noisy, bounds, q=2, num_restarts=2, raw_samples=32, options={"maxiter": 20})
    assert noisy(batch[None]) > noisy(torch.rand(32, 2, 3, dtype=torch.float64)).quantile(0.9)
