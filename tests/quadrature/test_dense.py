"""The kernel integrals and each method's mean and variance, against brute force on a dense grid."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats

from nextpoint.engine.quadrature.domain import Domain
from nextpoint.engine.quadrature.focus import focus
from nextpoint.engine.quadrature.kernel_integrals import KernelIntegrals
from nextpoint.engine.quadrature.measure import HALF_WIDTH, NORMAL, UNIFORM, Line
from nextpoint.engine.quadrature.models import MODELS
from nextpoint.engine.quadrature.process import Hyperparameters, Process
from nextpoint.engine.quadrature.results import Results
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed

TRUNCATED = Line(-0.7, 2.5, 0.6)
FLAT = {"type": "float", "low": -HALF_WIDTH, "high": HALF_WIDTH}
BELL = {"type": "float", "prior": {"kind": "normal"}}


def kernel(a, b, lengthscales):
    return np.exp(-0.5 * (((a[:, None] - b[None]) / lengthscales) ** 2).sum(axis=2))


def simpson_grid(lines, count):
    """Nodes and masses by Simpson's rule, which the product does not use."""
    axes = [np.linspace(line.low, line.high, count) for line in lines]
    masses = [
        integrate.simpson(np.eye(count), x=axis) * np.exp(-line.curvature * axis**2 / 2)
        for line, axis in zip(lines, axes, strict=True)
    ]
    mass = np.prod(np.meshgrid(*masses, indexing="ij"), axis=0).ravel()
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(lines)), mass / mass.sum()


@pytest.mark.parametrize(
    ("lines", "lengthscales", "count", "tolerance"),
    [
        ([NORMAL], [0.1], 801, 1e-11),
        ([NORMAL], [30.0], 201, 1e-11),
        ([UNIFORM], [0.2], 801, 1e-8),
        ([TRUNCATED], [0.5], 801, 1e-9),
        ([NORMAL, TRUNCATED], [2.0, 1.3], 41, 1e-3),
    ],
)
def test_kernel_integrals(lines, lengthscales, count, tolerance):
    rng, lengthscales = np.random.default_rng(0), np.array(lengthscales)
    t, other = rng.normal(size=(7, len(lines))), rng.normal(size=(3, len(lines)))
    grid, mass = simpson_grid(lines, count)
    weighted, between = kernel(t, grid, lengthscales) * mass, kernel(grid, grid, lengthscales)
    found = KernelIntegrals(lines, lengthscales, t)
    for value, expected in [
        (found.means(t), weighted.sum(axis=1)),
        (found.double(), mass @ between @ mass),
        (found.double(power=2), mass @ between**2 @ mass),
        (found.products(other), kernel(other, grid, lengthscales) @ weighted.T),
        (found.pair_root @ found.pair_root.T, weighted @ kernel(grid, t, lengthscales)),
        (found.chain_root @ found.chain_root.T, weighted @ between @ weighted.T),
    ]:
        np.testing.assert_allclose(value, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("lengthscale", [0.03, 0.11, 0.4, 1.0, 7.0, 100.0])
def test_the_rules_reach_the_closed_forms_at_every_allowed_lengthscale(lengthscale):
    t = np.linspace(-2, 2, 9)
    bell = KernelIntegrals([NORMAL], np.array([lengthscale]), t[:, None])
    means = math.sqrt(2 * math.pi) * lengthscale * stats.norm.pdf(t, scale=math.hypot(1, lengthscale))
    np.testing.assert_allclose(bell.means(t[:, None]), means, atol=1e-13, rtol=0)
    assert bell.double() == pytest.approx(lengthscale / math.sqrt(lengthscale**2 + 2), rel=1e-11)
    flat = KernelIntegrals([UNIFORM], np.array([lengthscale]), t[:, None])
    inside = special.erf((HALF_WIDTH - t) / lengthscale) + special.erf((HALF_WIDTH + t) / lengthscale)
    squares = math.sqrt(math.pi) * lengthscale * inside / (4 * HALF_WIDTH)
    np.testing.assert_allclose(flat.products(t[:, None]).diagonal(), squares, atol=1e-12, rtol=0)


def model_of(method, priors, focused):
    parameters = [{"name": f"x{index}", **prior} for index, prior in enumerate(priors)]
    definition = Definition(name="f", parameters=parameters, integral={"method": method})
    x = np.random.default_rng(1).uniform(-1.5, 1.5, (5 * len(priors), len(priors)))
    values = 3 * np.exp(-((x - 0.3) ** 2).sum(axis=1) / 2 - x.sum(axis=1) ** 2 / 3)
    trials = [Completed(dict(zip(definition.by_name, row)), {"value": v}) for row, v in zip(x, values)]  # noqa: B905
    domain = Domain(definition)
    results = Results.of(definition, domain, trials)
    measure = focus(domain.prior, results) if focused else domain.prior
    settings = Hyperparameters([0.9, 1.2][: len(priors)], 1.7, 1e-4)
    return MODELS[method](domain.prior, measure, results, lambda data: Process(data, settings)), x, values


@pytest.mark.parametrize("focused", [False, True])
@pytest.mark.parametrize("priors", [[FLAT], [BELL], [BELL, FLAT], [BELL, BELL]])
@pytest.mark.parametrize("method", MODELS)
def test_mean_and_variance(method, priors, focused):
    """The reference is written in the prior's own coordinates, from the paper's formulas for f."""
    model, x, values = model_of(method, priors, focused)
    lines = [Line(-5.0, 5.0, 1.0) if prior is BELL else UNIFORM for prior in priors]
    grid, mass = simpson_grid(lines, 301 if len(priors) == 1 else 35)
    if priors[0] is BELL and len(priors) == 1:
        grid, mass = simpson_grid([NORMAL], 301)

    def envelope(points):
        return np.exp(model.log_scale + model.focus.log_density(points) - model.prior.log_density(points))

    def covariance(a, b):
        return 1.7 * kernel(model.focus.whitened(a), model.focus.whitened(b), model.process.lengthscales)

    gram, cross = covariance(x, x) + 1.7e-4 * np.eye(len(x)), covariance(grid, x)
    smoother = np.linalg.solve(gram, cross.T).T
    c = covariance(grid, grid) - smoother @ cross.T
    if method == "vanilla":
        y, pull = values / envelope(x), np.linalg.solve(gram, np.ones(len(x)))
        level, slack = pull @ y / pull.sum(), 1 - smoother.sum(axis=1)
        mean, spread, offset = level + smoother @ (y - level), c + np.outer(slack, slack) / pull.sum(), 0
    else:
        offset = 0.8 * values.min()
        m = smoother @ np.sqrt(2 * (values - offset) / envelope(x))
        mean, spread = m**2 / 2, m[:, None] * c * m
        if method == "wsabi_m":
            mean, spread = mean + c.diagonal() / 2, spread + c**2 / 2
    weights, found, unit = mass * envelope(grid), model.moments(), math.exp(model.log_scale)
    tolerance = 1e-6 if len(priors) == 1 else 5e-3
    assert found.mean * unit == pytest.approx(offset + weights @ mean, rel=tolerance)
    assert found.variance * unit**2 == pytest.approx(weights @ spread @ weights, rel=4 * tolerance)


def test_wsabi_m_has_the_moments_of_squared_gp_draws():
    model, *_ = model_of("wsabi_m", [BELL], focused=False)
    grid, mass = simpson_grid([NORMAL], 81)
    process = model.process
    cross = process.whiten(process.correlation(process.t, grid))
    c = process.outputscale * (process.correlation(grid, grid) - cross.T @ cross)
    draws = np.random.default_rng(0).multivariate_normal(process.predict(grid)[0], c, 100_000, method="eigh")
    integrals = math.exp(model.log_offset - model.log_scale) + draws**2 @ mass / 2
    assert model.moments().mean == pytest.approx(integrals.mean(), rel=1e-3)
    assert model.moments().variance == pytest.approx(integrals.var(), rel=0.04)
