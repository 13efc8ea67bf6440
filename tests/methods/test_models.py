"""The surrogates against dense formulas, and the slice sampler against quadrature."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import halfcauchy

from nextpoint.engine.models import neural, sparse
from nextpoint.engine.models.assembly import build_gp
from nextpoint.engine.models.closed_forms import correlation
from nextpoint.engine.models.combined import Mixture, WeightedSum, members
from nextpoint.engine.models.fitting import Hyperparameters
from nextpoint.engine.models.likelihood import ClosedFormMarginalLogLikelihood
from nextpoint.engine.models.noise import RowNoise
from nextpoint.engine.models.outcome import Training
from nextpoint.engine.models.posteriors import conditioned, joint, moments
from nextpoint.engine.models.results import Results, least, subsample
from nextpoint.engine.models.slice_sampling import Target, chain
from nextpoint.engine.models.surrogates import fit_gp
from nextpoint.engine.optim.embedding import Embedding
from nextpoint.space import Space
from nextpoint.spec.method import Surrogate
from tests.engine.driver import Study, floats

RNG = np.random.default_rng(0)
X, NEW = RNG.random((120, 3)), RNG.random((7, 3))
SEMS = RNG.uniform(0.1, 0.22, 120)
RESULTS = Results(X, np.sin(5 * X[:, 0]) + X[:, 1] ** 2 + SEMS * RNG.standard_normal(120), SEMS)


def training(results=RESULTS, **surrogate):
    return Training(Space(Study(floats(results.x.shape[1])).definition), results, Surrogate(**surrogate))


@pytest.fixture(scope="module")
def outcomes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse, "INDUCING", (20, 20))
        patch.setattr(neural, "COLD_STEPS", 50)
        return {
            "exact": fit_gp(training()),
            "neural": neural.fit_neural(training(kind="neural", kernel=None)),
            "sparse": fit_gp(training(inducing_points=True)),
            "sparse se": fit_gp(training(inducing_points=True, kernel="se")),
            "sparse matern32": fit_gp(training(inducing_points=True, kernel="matern32")),
        }


@pytest.fixture(params=["exact", "sparse", "neural"])
def model(request, outcomes):
    return outcomes[request.param].model


def covariance_of(model, x):
    return joint(model, torch.tensor(x))[1].numpy()


def assert_is_posterior(outcome, train, cross, prior):
    """Given the covariances of the observations, between new rows and them, and of the new rows."""
    model, y, precision = outcome.model, outcome.warp.latent(RESULTS.values), np.linalg.inv(train)
    mean = model.mean_module.constant.item()
    weights = precision @ (y - mean)
    assert moments(model, NEW)[0] == pytest.approx(mean + cross @ weights, abs=1e-5)
    assert covariance_of(model, NEW) == pytest.approx(prior - cross @ precision @ cross.T, abs=1e-5)
    left_out = np.array([y - weights / precision.diagonal(), 1 / precision.diagonal()])
    assert np.array(model.leave_one_out()) == pytest.approx(left_out, abs=1e-5)


@pytest.mark.parametrize("name", ["sparse", "sparse se", "sparse matern32"])
def test_sparse_gp_is_fitc(name, outcomes):
    outcome = outcomes[name]
    points = outcome.model.train_inputs[0].numpy()
    assert len(points) == 20
    assert (points == X[RESULTS.values.argmax()]).all(axis=1).any()

    def k(left, right):
        return outcome.model.covar_module(torch.tensor(left), torch.tensor(right)).to_dense().numpy()

    def through_points(left, right):
        jitter = sparse.JITTER * outcome.description["outputscale"] * np.eye(20)
        return k(left, points) @ np.linalg.solve(k(points, points) + jitter, k(points, right))

    train = through_points(X, X)
    np.fill_diagonal(train, outcome.description["outputscale"] + RESULTS.told_variance(outcome.warp))
    assert_is_posterior(outcome, train, through_points(NEW, X), k(NEW, NEW))


def test_sparse_gp_with_room_for_every_result_is_the_exact_gp(outcomes):
    found = moments(fit_gp(training(inducing_points=True)).model, NEW)
    assert np.array(found) == pytest.approx(np.array(moments(outcomes["exact"].model, NEW)), abs=1e-4)


def test_the_neural_model_is_bayesian_regression_on_the_last_hidden_layer(outcomes):
    outcome = outcomes["neural"]
    (kernel,) = outcome.model.covar_module.kernels
    old, new = (kernel.base_kernel.features(torch.tensor(x)).numpy() for x in (X, NEW))
    assert old.shape == (120, 50)
    noise, mean = outcome.model.likelihood.noise.numpy(), outcome.description["mean"]
    assert (noise > RESULTS.told_variance(outcome.warp)).all()
    covariance = np.linalg.inv(old.T / noise @ old + np.eye(50) / outcome.description["weight_variance"])
    weights = covariance @ old.T @ ((outcome.warp.latent(RESULTS.values) - mean) / noise)
    assert moments(outcome.model, NEW)[0] == pytest.approx(mean + new @ weights, abs=1e-6)
    assert covariance_of(outcome.model, NEW) == pytest.approx(new @ covariance @ new.T, abs=1e-6)


def test_conditioning_is_that_of_a_normal(model):
    mean, covariance = moments(model, NEW)[0], covariance_of(model, NEW)
    gain = covariance[:, :2] @ np.linalg.inv(covariance[:2, :2] + 0.01 * np.eye(2))
    after = moments(conditioned(model, NEW[:2], np.ones(2), np.full(2, 0.01)), NEW)
    assert after[0] == pytest.approx(mean + gain @ (1 - mean[:2]), abs=1e-6)
    assert after[1] == pytest.approx((covariance - gain @ covariance[:2]).diagonal(), abs=1e-6)
    assert moments(model, NEW)[0].tolist() == mean.tolist()


def test_a_mixture_adds_the_spread_of_its_means_and_a_sum_does_not(model, outcomes):
    parts = [model, outcomes["sparse se"].model]
    means, variances = np.array([moments(each, NEW) for each in parts]).transpose(1, 0, 2)
    mean, variance = moments(Mixture(parts), NEW)
    assert mean == pytest.approx(means.mean(axis=0))
    assert variance == pytest.approx((variances + means**2).mean(axis=0) - mean**2)
    assert covariance_of(Mixture(parts), NEW).diagonal() == pytest.approx(variance)
    weighted = moments(WeightedSum(parts, np.array([0.2, 0.8])), NEW)
    assert np.array(weighted) == pytest.approx(np.array([[0.2, 0.8] @ means, [0.04, 0.64] @ variances]))


def one_parameter_matters(dimensions, count):
    x, noise = np.split(np.random.default_rng(3).random((count, dimensions + 1)), [dimensions], axis=1)
    return Results(x, np.sin(6 * x[:, 0]) + 0.3 * noise[:, 0], np.full(count, np.nan))


def hyperparameters_of(task, tau=None):
    model, results = build_gp(task, tau), task.results
    model.set_results(results.x, results.warp(1).latent(results.values), RowNoise.told(results.sem))
    return model, Hyperparameters(ClosedFormMarginalLogLikelihood(model))


def lengthscale_of(model):
    return model.covar_module.kernels[0].base_kernel.base_kernel


def test_slice_sampler_recovers_a_posterior_known_by_quadrature():
    model, whole = hyperparameters_of(training(one_parameter_matters(1, 10)))
    mode = whole.most_probable(None, [whole.initial])
    free = [whole.places[each].start for each in (model.noise.raw_inferred, lengthscale_of(model).raw_lengthscale)]
    target = Target(whole.log_density, mode.copy(), mode.copy())
    target.low[free], target.high[free] = whole.low[free], whole.high[free]
    edges = [np.linspace(target.low[index], target.high[index], 49) for index in free]
    cells = np.tile(mode, (48, 48, 1))
    cells[..., free] = np.stack(np.meshgrid(*[(each[1:] + each[:-1]) / 2 for each in edges], indexing="ij"), axis=-1)
    mass = np.exp(np.apply_along_axis(target.log_density, -1, cells))
    drawn = chain(target, mode, 1_000, 2, np.random.default_rng(0))
    for axis, index in enumerate(free):
        sampled = (drawn[:, index, None] <= edges[axis][1:]).mean(axis=0)
        assert sampled == pytest.approx(mass.sum(axis=1 - axis).cumsum() / mass.sum(), abs=0.06)
    assert (np.delete(drawn, free, axis=1) == np.delete(mode, free)).all()


def test_saas_samples_under_a_half_cauchy_on_each_inverse_squared_lengthscale():
    task = training(one_parameter_matters(5, 20))
    (model, sparse_prior), (plain, usual_prior) = hyperparameters_of(task, 0.1), hyperparameters_of(task)
    gaps = []
    for logs in np.linspace(-1, 2, 10).reshape(2, 5):
        vector, relevance = usual_prior.initial.copy(), np.exp(-2 * logs)
        vector[sparse_prior.places[lengthscale_of(model).raw_lengthscale]] = logs
        likelihood = usual_prior.log_density(vector) - lengthscale_of(plain).lengthscale_prior.log_prob(
            torch.tensor(logs)
        )
        prior = np.log(halfcauchy.pdf(relevance, scale=0.1) * relevance).sum()
        gaps.append(sparse_prior.log_density(vector) - likelihood.item() - prior)
    assert gaps[0] == pytest.approx(gaps[1])


def test_saas_finds_the_one_parameter_that_matters():
    model = fit_gp(training(one_parameter_matters(40, 30), kind="saas")).model
    lengthscales = np.vstack([lengthscale_of(each).lengthscale.numpy() for each in members(model)[:-1]])
    assert lengthscales[:, 0].max() < 1
    assert np.quantile(lengthscales[:, 1:], 0.05) > 3


def test_tied_lengthscales_give_the_gp_of_the_subspace():
    task = training(one_parameter_matters(12, 20), kind="embedding", kernel="se")
    embedding = Embedding(task.space, 5)
    model = fit_gp(replace(task, embedding=embedding)).model
    inner = np.random.default_rng(0).random((6, 5))
    outer, kernel = embedding.lifted(inner, task.space), lengthscale_of(model)
    assert embedding.projected(outer) == pytest.approx(inner)
    expected = correlation("se", inner, inner, kernel.raw_lengthscale.exp().numpy()[0])
    assert kernel(torch.tensor(outer)).to_dense().numpy() == pytest.approx(expected)


def test_a_grown_subspace_holds_the_one_before():
    space = Space(Study(floats(50)).definition)
    small, large = Embedding(space, 8), Embedding(space, 32)
    rows = small.lifted(np.random.default_rng(0).random((4, 8)), space)
    assert large.lifted(large.projected(rows), space) == pytest.approx(rows)


def test_a_subsample_keeps_the_favoured_and_changes_little_as_results_come():
    losses = np.random.default_rng(5).random(1000)
    kept = subsample(1000, 100, least(losses, 20), np.arange(990, 1000))
    assert len(kept) == len(set(kept)) == 100
    assert {losses.argmin(), *range(990, 1000)} <= set(kept)
    assert np.histogram(kept, 5)[0].min() >= 14
    assert len(set(subsample(1000, 100)) - set(subsample(1010, 100))) <= 2
