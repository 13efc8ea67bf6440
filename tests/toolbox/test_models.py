"""The surrogates against dense formulas, and the slice sampler against quadrature."""

import numpy as np
import pytest
import torch
from scipy.stats import halfcauchy, multivariate_normal

from nextpoint.engine.fitting import Results, density_of, exact_gp
from nextpoint.engine.hyperparameters import LENGTHSCALES, NOISE, priors
from nextpoint.engine.kernels import correlation
from nextpoint.engine.scores import as_score
from nextpoint.engine.toolbox import sparse
from nextpoint.engine.toolbox.embedding import Embedding, Tied
from nextpoint.engine.toolbox.exact import exact_member
from nextpoint.engine.toolbox.learning import Learner
from nextpoint.engine.toolbox.network import Network
from nextpoint.engine.toolbox.neural import Head
from nextpoint.engine.toolbox.saas import Saas
from nextpoint.engine.toolbox.slice_sampling import chain
from nextpoint.engine.toolbox.surrogate import Surrogate
from nextpoint.space import Space
from tests.engine.driver import Study, floats

RNG = np.random.default_rng(0)
X, NEW = RNG.random((120, 3)), RNG.random((7, 3))
NOISES = RNG.uniform(0.01, 0.05, 120)
Y = np.sin(5 * X[:, 0]) + X[:, 1] ** 2 + np.sqrt(NOISES) * RNG.standard_normal(120)
LOGS = priors((1, 1, 1)).centre + 0.3
HEAD_LOGS = np.log([0.7, 0.02])


def head():
    return Head(Network.untrained(3, np.random.default_rng(1)), X, Y, NOISES, "cpu")


@pytest.fixture
def few_points(monkeypatch):
    monkeypatch.setattr(sparse, "INDUCING", (20, 20))


@pytest.fixture(params=["exact", "sparse", "neural"])
def member(request, few_points):
    if request.param == "neural":
        return head().member(HEAD_LOGS)
    return (exact_member if request.param == "exact" else sparse.sparse_member)(X, Y, NOISES, "matern52", LOGS)


def assert_is_posterior(member, mean, train, cross, prior):
    """Given the covariances of the observations, between new rows and them, and of the new rows."""
    precision = np.linalg.inv(train)
    weights = precision @ (Y - mean)
    assert member.process.moments(NEW)[0] == pytest.approx(mean + cross @ weights, abs=1e-5)
    assert member.process.covariance(NEW, NEW) == pytest.approx(prior - cross @ precision @ cross.T, abs=1e-5)
    left_out = np.array([Y - weights / precision.diagonal(), 1 / precision.diagonal()])
    assert np.array(member.residuals.leave_one_out()) == pytest.approx(left_out, abs=1e-5)
    assert member.residuals.fitted() == pytest.approx(member.process.moments(X)[0], abs=1e-5)


@pytest.mark.parametrize("kernel", ["se", "matern32", "matern52"])
def test_sparse_gp_is_fitc(kernel, few_points):
    member = sparse.sparse_member(X, Y, NOISES, kernel, LOGS)
    gp = member.process
    assert len(gp.x) == 20
    assert (gp.x == X[Y.argmax()]).all(axis=1).any()

    def k(left, right):
        return gp.outputscale * correlation(kernel, left, right, gp.lengthscales)

    def through_points(left, right):
        return k(left, gp.x) @ np.linalg.solve(k(gp.x, gp.x), k(gp.x, right))

    train = through_points(X, X)
    np.fill_diagonal(train, gp.outputscale + NOISES)
    assert_is_posterior(member, gp.mean, train, through_points(NEW, X), k(NEW, NEW))


def test_sparse_gp_with_room_for_every_result_is_the_exact_gp():
    found = sparse.sparse_member(X, Y, NOISES, "matern52", LOGS).process.moments(NEW)
    assert np.array(found) == pytest.approx(np.array(exact_gp(X, Y, NOISES, "matern52", LOGS).moments(NEW)), abs=1e-4)


def test_last_layer_is_the_gp_of_its_features():
    model = head()
    old, new = (np.column_stack([model.network.activations(x)[-1], np.ones(len(x))]) for x in (X, NEW))

    def train(logs):
        return np.exp(logs[0]) * old @ old.T + np.diag(NOISES + np.exp(logs[1]))

    assert_is_posterior(model.member(HEAD_LOGS), 0, train(HEAD_LOGS), 0.7 * new @ old.T, 0.7 * new @ new.T)
    ours = [model.regression(logs).log_evidence() for logs in (HEAD_LOGS, HEAD_LOGS + 1)]
    dense = [multivariate_normal(cov=train(logs)).logpdf(Y) for logs in (HEAD_LOGS, HEAD_LOGS + 1)]
    assert np.diff(ours) == pytest.approx(np.diff(dense))


def test_given_conditions_as_a_normal_does(member):
    process = member.process
    mean, covariance = process.moments(NEW)[0], process.covariance(NEW, NEW)
    gain = covariance[:, :2] @ np.linalg.inv(covariance[:2, :2] + 0.01 * np.eye(2))
    after = process.given(NEW[:2], np.ones(2), 0.01).moments(NEW)
    assert after[0] == pytest.approx(mean + gain @ (1 - mean[:2]), abs=1e-6)
    assert after[1] == pytest.approx((covariance - gain @ covariance[:2]).diagonal(), abs=1e-6)


def test_thompson_paths_have_the_posteriors_moments(member):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    paths = np.array([as_score(member.path(member.process, rng)).values(NEW) for _ in range(60)])
    mean, variance = member.process.moments(NEW)
    errors = (paths - mean) / np.sqrt(variance)
    assert np.abs(errors.mean(axis=0)).max() < 0.5
    assert errors.std() == pytest.approx(1, abs=0.2)


def test_a_mixture_adds_the_spread_of_its_means(member):
    members = [member, exact_member(X, Y, NOISES, "se", LOGS - 1)]
    mixture = Surrogate(members, X, Y)
    means, variances = np.array([each.process.moments(NEW) for each in members]).transpose(1, 0, 2)
    mean, variance, *gradients = mixture.moments_and_gradients(NEW)
    assert mean == pytest.approx(means.mean(axis=0))
    assert variance == pytest.approx((variances + means**2).mean(axis=0) - mean**2)
    posterior = mixture.posterior(torch.tensor(NEW))
    assert posterior.variance[:, 0].numpy() == pytest.approx(variance)
    step = np.array([0, 1e-5, 0])
    differences = (np.array(mixture.moments(NEW + step)) - mixture.moments(NEW - step)) / 2e-5
    assert np.array(gradients)[..., 1] == pytest.approx(differences, abs=1e-5)


def density_in(dimensions, count, **settings):
    rng = np.random.default_rng(3)
    space, x = Space(Study(floats(dimensions), **settings).definition), rng.random((count, dimensions))
    results = Results(x, np.sin(6 * x[:, 0]) + 0.1 * rng.standard_normal(count), np.full(count, np.nan))
    return space, density_of(space, results, 1.0)


def test_slice_sampler_recovers_a_posterior_known_by_quadrature():
    learner = Learner(density_in(1, 10)[1], "matern52")
    mode, free = learner.modes(None)[0], [NOISE, LENGTHSCALES.start]
    whole = learner.target(mode)
    target = whole._replace(low=mode.copy(), high=mode.copy())
    target.low[free], target.high[free] = whole.low[free], whole.high[free]
    edges = [np.linspace(target.low[index], target.high[index], 49) for index in free]
    cells = np.tile(mode, (48, 48, 1))
    cells[..., free] = np.stack(np.meshgrid(*[(each[1:] + each[:-1]) / 2 for each in edges], indexing="ij"), axis=-1)
    mass = np.exp(np.apply_along_axis(target.log_density, -1, cells))
    drawn = chain(target, mode, 1_500, 2, np.random.default_rng(0))
    for axis, index in enumerate(free):
        sampled = (drawn[:, index, None] <= edges[axis][1:]).mean(axis=0)
        assert sampled == pytest.approx(mass.sum(axis=1 - axis).cumsum() / mass.sum(), abs=0.06)
    assert (np.delete(drawn, free, axis=1) == np.delete(mode, free)).all()


def differences(function, at):
    return np.array([(function(at + step) - function(at - step)) / 2e-6 for step in 1e-6 * np.eye(len(at))])


def test_saas_puts_a_half_cauchy_on_each_inverse_squared_lengthscale():
    saas = Saas(density_in(5, 20)[1], "matern52")
    logs = saas.density.priors.centre + np.linspace(0.1, 1.5, len(saas.density.priors.centre))
    value, gradient = saas.at_tau(logs, 0.1)
    relevance = np.exp(logs[LENGTHSCALES]) ** -2
    prior = np.log(halfcauchy.pdf(relevance, scale=0.1) * relevance).sum()
    assert value - saas.density("matern52", logs)[0] == pytest.approx(prior)
    assert gradient == pytest.approx(differences(lambda at: saas.at_tau(at, 0.1)[0], logs), abs=1e-4)


def test_saas_finds_the_one_parameter_that_matters():
    lengthscales = np.exp(Saas(density_in(40, 30)[1], "matern52").modes(None)[:, LENGTHSCALES])
    assert lengthscales[:, 0].max() < 1
    assert np.quantile(lengthscales[:, 1:], 0.05) > 3


def test_tied_lengthscales_give_the_gp_of_the_subspace():
    space, density = density_in(12, 20, model={"kind": "embedding", "dimensions": 5})
    embedding = Embedding(space, 20)
    tied = Tied(density, "matern52", embedding)
    packed = tied.density.priors.centre + np.linspace(0.1, 0.6, len(tied.density.priors.centre))
    assert tied.packed(tied.unpacked(packed)) == pytest.approx(packed)
    assert tied.density("matern52", packed)[1] == pytest.approx(differences(tied.log_posterior, packed), abs=1e-4)
    inner = np.random.default_rng(0).random((6, 5))
    outer, lengthscales = embedding.lifted(inner, space), np.exp(tied.unpacked(packed)[LENGTHSCALES])
    assert embedding.projected(outer) == pytest.approx(inner)
    expected = correlation("se", inner, inner, np.exp(packed[LENGTHSCALES]))
    assert correlation("se", outer, outer, lengthscales) == pytest.approx(expected)


def test_a_grown_subspace_holds_the_one_before():
    space = Space(Study(floats(50), model={"kind": "embedding"}).definition)
    small, large = Embedding(space, 10), Embedding(space, 200)
    rows = small.lifted(np.random.default_rng(0).random((4, small.dimensions)), space)
    assert large.dimensions > small.dimensions
    assert large.lifted(large.projected(rows), space) == pytest.approx(rows)
