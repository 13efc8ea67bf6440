"""The closed forms against GPyTorch's and BoTorch's own code, on the same modules."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from botorch.acquisition import (
    AcquisitionFunction,
    LogExpectedImprovement,
    qKnowledgeGradient,
    qLogExpectedImprovement,
    qLogNoisyExpectedImprovement,
)
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from botorch.sampling import SobolQMCNormalSampler
from gpytorch.mlls import ExactMarginalLogLikelihood

from benchmarks.spending.study import Study
from nextpoint.engine.acquisition.improvement import AugmentedLogEI
from nextpoint.engine.analysis.predictions import search_models
from nextpoint.engine.models import surrogates
from nextpoint.engine.models.basis import BasisKernel
from nextpoint.engine.models.combined import members
from nextpoint.engine.models.gp import ClosedFormGP
from nextpoint.engine.models.likelihood import ClosedFormMarginalLogLikelihood, LearntWarp
from nextpoint.engine.models.noise import RowNoise
from nextpoint.engine.models.posteriors import MarginalPosterior, moments
from nextpoint.engine.optim.search import evaluate, evaluate_with_gradient
from nextpoint.space import Space
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed, Relative
from tests.engine import driver
from tests.engine.driver import floats

KIND = {"name": "kind", "type": "categorical", "values": ["a", "b"]}
DEPTH = {"name": "depth", "type": "float", "low": 0, "high": 1, "when": {"kind": ["b"]}}
PAST = Relative(
    Definition(name="past", parameters=floats(2)),
    [Completed({"x0": a, "x1": b}, {"value": np.sin(5 * a) + b}) for a, b in np.random.default_rng(0).random((25, 2))],
)
MODELS = {
    "default": {},
    "se": {"model": {"kernel": "se"}},
    "matern32": {"model": {"kernel": "matern32"}},
    "fidelity": {"fidelity": {"parameter": "x2", "target": 1}},
    "related": {"relatives": [PAST]},
    "saas": {"model": {"kind": "saas"}},
    "embedding": {"model": {"kind": "embedding", "dimensions": 2}},
    "sparse": {"model": {"kind": "sparse_gp"}},
    "neural": {"model": {"kind": "neural"}},
}


def fitted(settings):
    """With categories, a condition, and noise that is told for half of the results."""
    study, rng = Study([*floats(3), KIND, DEPTH], seed=0, **settings), np.random.default_rng(0)
    space = Space(study.definition)
    for index, point in enumerate(space.decode(space.sample(30, rng))):
        value = np.sin(5 * point["x0"]) + point["x1"] + 0.2 * point.get("depth", 0) + 0.05 * rng.normal()
        study.history.completed.append(Completed(point, {"value": value}, {"value": 0.05} if index % 2 else {}))
    return members(search_models(study.snapshot).outcomes["value"].model)[0], space.sample(12, rng)


@pytest.fixture(scope="module", params=MODELS)
def case(request):
    model, rows = fitted(MODELS[request.param])
    assert any(isinstance(each, BasisKernel) for each in model.modules()) == (request.param == "related")
    return model, rows


@pytest.fixture(scope="module")
def default():
    return fitted({})


def gradients(value, parameters):
    return torch.cat([each.flatten() for each in torch.autograd.grad(value, parameters)]).numpy()


@pytest.fixture
def trainable(case):
    """Moved off the peak, where every gradient is near 0."""
    model, generator = deepcopy(case[0]).train(), torch.Generator().manual_seed(0)
    if model.noise.correlated is not None:
        model.set_results(model.noise.x, model.train_targets.numpy(), RowNoise.told(model.noise.rows.known * np.nan))
    for name, parameter in model.named_parameters():
        if name.rpartition(".")[2].startswith("raw_"):
            parameter.data += 0.3 * torch.randn(parameter.shape, generator=generator)
            parameter.requires_grad_()
    model.noise.raw_nugget.data.fill_(-6)
    return model


def gpytorchs_likelihood(model, targets):
    return ExactMarginalLogLikelihood(model.likelihood, model)(model(*model.train_inputs), targets)


def test_the_marginal_likelihood_and_its_gradient_equal_gpytorchs(trainable):
    model, ours = trainable, ClosedFormMarginalLogLikelihood(trainable)
    parameters = list(ours.hyperparameters.values())
    model.fit_constant()
    value, theirs = ours(None, model.train_targets), gpytorchs_likelihood(model, model.train_targets)
    assert value.item() == pytest.approx(theirs.item(), rel=1e-8)
    np.testing.assert_allclose(gradients(value, parameters), gradients(theirs, parameters), rtol=1e-5, atol=1e-8)
    # The closed form has put the constant where it is most likely.
    assert gradients(
        gpytorchs_likelihood(model, model.train_targets), [model.mean_module.raw_constant]
    ) == pytest.approx(0, abs=1e-7)


def test_under_a_warp_the_likelihood_is_that_of_the_latent_values_with_the_jacobian(trainable):
    model, warp, count = trainable, LearntWarp(surrogates.SOFTNESS, 0.1), len(trainable.train_targets)
    x, rows, gaps = model.noise.x, model.noise.rows, model.train_targets.max() - model.train_targets

    def by_hand(log_softness):
        bent = torch.log1p(gaps / (np.exp(log_softness) + 0.1))
        slope = 1 / (bent.std(correction=0) * (gaps + np.exp(log_softness) + 0.1))
        latent = (bent.mean() - bent) / bent.std(correction=0)
        model.set_results(x, latent.numpy(), rows._replace(known=rows.known * slope.numpy() ** 2))
        model.fit_constant()
        prior = warp.softness_prior.log_prob(torch.tensor(log_softness, dtype=torch.float64))
        return (gpytorchs_likelihood(model, latent) + (slope.log().sum() + prior) / count).item()

    warp.raw_softness.data.fill_(-0.5)
    value = ClosedFormMarginalLogLikelihood(model, warp)(None, gaps)
    assert value.item() == pytest.approx(by_hand(-0.5), rel=1e-8)
    assert gradients(value, [warp.raw_softness]) == pytest.approx((by_hand(-0.499) - by_hand(-0.501)) / 0.002, abs=1e-5)


def test_the_posterior_and_its_gradient_equal_gpytorchs_also_after_conditioning(case):
    model, rows = case
    X = torch.tensor(rows)
    after = model.condition_on_observations(X[:3], X[:3, :1], noise=X.new_full((3, 1), 1e-3))
    assert len(after.train_targets) == len(model.train_targets) + 3
    for each in (model, after.condition_on_observations(X[3:4], X[3:4, :1])):
        for shape in ((12, 1, -1), (3, 4, -1), (12, -1)):
            inputs = X.view(shape).clone().requires_grad_()
            ours, theirs = each.posterior(inputs), SingleTaskGP.posterior(each, inputs)
            assert isinstance(ours, MarginalPosterior) == (shape[1] == 1)
            for read in (lambda it: it.mean, lambda it: it.variance, lambda it: it.distribution.covariance_matrix):
                torch.testing.assert_close(read(ours), read(theirs), rtol=1e-6, atol=1e-7)
            first, second = (gradients((it.mean + 3 * it.variance).sum(), [inputs]) for it in (ours, theirs))
            np.testing.assert_allclose(first, second, atol=2e-5)


def test_a_parameter_that_is_switched_off_has_no_effect(default):
    model, rows = default
    moved = rows.copy()
    moved[:, -1] = 0.123
    changed = moments(model, moved)[0] != moments(model, rows)[0]
    assert changed.tolist() == (rows[:, -2] == 1).tolist()
    assert 0 < changed.sum() < len(rows)


def test_leave_one_out_equals_conditioning_on_the_rest(default):
    model, _ = default
    x, y, noise = model.noise.x, model.train_targets.numpy(), model.likelihood.noise.numpy()
    modules = {"covar_module": model.covar_module, "mean_module": model.mean_module}
    mean, variance = moments(ClosedFormGP(x[1:], y[1:], RowNoise.exactly(noise[1:]), **modules), x[:1])
    assert [each[0] for each in model.leave_one_out()] == pytest.approx([mean[0], variance[0] + noise[0]])


class Damped(LogExpectedImprovement):
    def forward(self, X):
        variance = self.model.posterior(X).variance.view(-1)
        return super().forward(X) + 2 * torch.log(variance / (variance + 0.05))


@pytest.mark.parametrize("best", [-3.0, 1.0, 30.0, 1e5])
@pytest.mark.parametrize(("theirs", "noise"), [(LogExpectedImprovement, 0.0), (Damped, 0.05)])
def test_log_ei_and_its_gradient_equal_botorchs(default, best, theirs, noise):
    model, rows = default
    values, slopes = evaluate_with_gradient(AugmentedLogEI(model, best, noise), rows)
    their_values, their_slopes = evaluate_with_gradient(theirs(model, best), rows)
    np.testing.assert_allclose(values, their_values, rtol=1e-7)
    np.testing.assert_allclose(slopes, their_slopes, rtol=1e-3 if best > 100 else 1e-6)


@pytest.mark.filterwarnings("ignore:Optimization failed")
def test_the_default_works_under_botorchs_own_acquisitions_and_fit():
    model, rows = fitted({})
    sampled = qLogExpectedImprovement(model, -3.0, sampler=SobolQMCNormalSampler(torch.Size([2048]), seed=0))
    np.testing.assert_allclose(evaluate(sampled, rows), evaluate(AugmentedLogEI(model, -3.0), rows), atol=0.02)
    torch.manual_seed(0)
    bounds = torch.tensor([[0.0] * 6, [1.0] * 6], dtype=torch.float64)
    options = {"num_restarts": 2, "raw_samples": 16, "options": {"maxiter": 15}}
    for acquisition in (qLogNoisyExpectedImprovement(model, model.train_inputs[0]), qKnowledgeGradient(model, 4)):
        batch, value = optimize_acqf(acquisition, bounds, q=2, **options, return_full_tree=True)
        assert value > acquisition(torch.rand(16, *batch.shape, dtype=torch.float64)).max()
    likelihood = ExactMarginalLogLikelihood(model.likelihood, model.requires_grad_().train())
    model.covar_module.kernels[0].base_kernel.base_kernel.lengthscale = 0.02
    before = gpytorchs_likelihood(model, model.train_targets)
    fit_gpytorch_mll(likelihood, optimizer_kwargs={"options": {"maxiter": 15}})
    assert gpytorchs_likelihood(model.train(), model.train_targets) > before + 0.3


def test_a_default_round_goes_through_the_likelihood_the_posterior_and_the_acquisition(monkeypatch):
    """Each is bent in turn, and the suggestion has to follow."""
    study = driver.Study(floats(1))
    for x in np.linspace(0.05, 0.95, 7).tolist():
        study.tell({"x0": x}, (x - 0.3) ** 2)

    def suggested(owner, name, bend):
        study.history.pending.clear()
        study.state, plain = {}, getattr(owner, name)
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, lambda *args, **rest: bend(plain(*args, **rest), *args))
            return study.ask()[0]["x0"]

    def pull(value, _, X):
        return 0 * value - (X[:, 0, 0] - 0.7123) ** 2

    def bump(posterior, _, X):
        return MarginalPosterior(posterior.mean + 9 * torch.exp(-(((X - 0.88) / 0.03) ** 2)), posterior.variance)

    def pin(value, likelihood, *_):
        return value - 99 * (likelihood.warp.raw_softness - 1) ** 2

    assert issubclass(AugmentedLogEI, AcquisitionFunction)
    assert suggested(AugmentedLogEI, "forward", lambda value, *_: value) == pytest.approx(0.3, abs=0.03)
    assert suggested(AugmentedLogEI, "forward", pull) == pytest.approx(0.7123, abs=0.01)
    assert suggested(ClosedFormGP, "posterior", bump) == pytest.approx(0.88, abs=0.01)
    suggested(ClosedFormMarginalLogLikelihood, "forward", pin)
    assert study.round.model.hyperparameters["value"]["warp_softness"] == pytest.approx(np.e, rel=0.05)


def test_a_fantasy_expects_the_same_noise_and_second_derivatives_are_refused(default):
    model, rows = default
    X = torch.tensor(rows[:2])
    fantasy = model.fantasize(X, SobolQMCNormalSampler(torch.Size([3])))
    noise = fantasy.posterior(X, observation_noise=True).variance - fantasy.posterior(X).variance
    torch.testing.assert_close(noise, model.noise_at(X).expand(3, 2, 1))
    torch.testing.assert_close(fantasy.likelihood.noise[..., -2:].flatten()[:2], model.noise_at(X)[:, 0])
    torch.testing.assert_close(model.posterior(X.float()).mean, model.posterior(X).mean, atol=1e-5, rtol=0)
    with pytest.raises(NotImplementedError, match="second derivatives"):
        torch.autograd.functional.hessian(lambda row: model.posterior(row).mean.sum(), X[:1])
