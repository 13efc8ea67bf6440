"""Integrands with known integrals. Imports nothing of nextpoint, so that a peer can run from any environment."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import optimize, special, stats

Function = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Integrand:
    """`function` maps n x d to n. A likelihood's `function` and `truth` are logarithms."""

    name: str
    dimensions: int
    prior: Literal["uniform", "normal"]
    """On the unit cube, or standard."""
    function: Function
    truth: float
    likelihood: bool = False

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return unit if self.prior == "uniform" else special.ndtri(unit)


def genz(family: str, dimensions: int, seed: int = 0) -> Integrand:
    """A random member of one of Genz's six families. The last two are not smooth."""
    rng = np.random.default_rng([seed, dimensions, len(family)])
    a, u = rng.uniform(0.5, 1.5, dimensions), rng.uniform(0.2, 0.8, dimensions)

    def member(function: Function, truth: float) -> Integrand:
        return Integrand(family, dimensions, "uniform", function, float(truth))

    a *= {"oscillatory": 7, "corner peak": 2}.get(family, 4 * math.sqrt(dimensions)) / a.sum()
    match family:
        case "oscillatory":
            phase = u[0] - a.sum() / 2
            return member(lambda x: np.cos(phase + x @ a), np.cos(u[0]) * np.prod(np.sinc(a / (2 * np.pi))))
        case "product peak":
            truth = np.prod((np.arctan(a * (1 - u)) + np.arctan(a * u)) / a)
            return member(lambda x: np.prod(1 / (1 + (a * (x - u)) ** 2), axis=1), truth)
        case "corner peak":
            corners = np.array(list(itertools.product((0, 1), repeat=dimensions)))
            truth = np.sum((-1) ** corners.sum(axis=1) / (1 + corners @ a)) / (math.factorial(dimensions) * a.prod())
            return member(lambda x: (1 + x @ a) ** -(dimensions + 1.0), truth)
        case "gaussian peak":
            truth = np.prod(math.sqrt(math.pi) / (2 * a) * (special.erf(a * (1 - u)) + special.erf(a * u)))
            return member(lambda x: np.exp(-(((x - u) * a) ** 2).sum(axis=1)), truth)
        case "kink":
            truth = np.prod((2 - np.exp(-a * u) - np.exp(-a * (1 - u))) / a)
            return member(lambda x: np.exp(-np.abs(x - u) @ a), truth)
        case "step":
            ends, rate = np.where(np.arange(dimensions) < 2, u, 1), a / 4
            return member(lambda x: np.exp(x @ rate) * (x <= ends).all(axis=1), np.prod(np.expm1(rate * ends) / rate))
    raise ValueError(family)


def wave(dimensions: int, seed: int = 0) -> Integrand:
    """A wave on a bowl, which grows without bound, under a normal prior."""
    a = np.random.default_rng([seed, dimensions]).uniform(1, 2, dimensions) / math.sqrt(dimensions)
    truth = math.cos(0.5) * math.exp(-a @ a / 2) + 0.25
    return Integrand("wave", dimensions, "normal", lambda x: np.cos(x @ a + 0.5) + (x**2).mean(axis=1) / 4, truth)


def mixture(dimensions: int, seed: int = 0) -> Integrand:
    """A likelihood with three modes of different widths."""
    rng = np.random.default_rng([seed, dimensions, 1])
    means, stds = rng.normal(0, 0.9, (3, dimensions)), rng.uniform(0.3, 0.7, (3, dimensions))

    def log_likelihood(x: np.ndarray) -> np.ndarray:
        return special.logsumexp(stats.norm.logpdf(x[:, None], means, stds).sum(axis=2), axis=1)

    truth = special.logsumexp(stats.norm.logpdf(means, 0, np.hypot(1, stds)).sum(axis=1))
    return Integrand("mixture", dimensions, "normal", log_likelihood, float(truth), likelihood=True)


def regression(dimensions: int, seed: int = 0, rows: int = 20) -> Integrand:
    """Linear regression on correlated features. More rows make the likelihood narrower."""
    features, weights, rng = _features(dimensions, seed, rows)
    y = features @ weights + rng.normal(size=rows)
    truth = stats.multivariate_normal.logpdf(y, cov=features @ features.T + np.eye(rows))

    def log_likelihood(x: np.ndarray) -> np.ndarray:
        return -((y - x @ features.T) ** 2).sum(axis=1) / 2 - rows * math.log(2 * math.pi) / 2

    return Integrand(f"regression, {rows} rows", dimensions, "normal", log_likelihood, float(truth), likelihood=True)


def logistic(dimensions: int, seed: int = 0, rows: int = 20) -> Integrand:
    """Logistic regression, whose likelihood is skewed. The truth is Gauss-Hermite quadrature around the mode."""
    features, weights, rng = _features(dimensions, seed, rows)
    signed = features * np.where(rng.random(rows) < special.expit(features @ weights), 1, -1)[:, None]

    def log_likelihood(x: np.ndarray) -> np.ndarray:
        return special.log_expit(x @ signed.T).sum(axis=1)

    mode = optimize.minimize(lambda x: x @ x / 2 - log_likelihood(x[None])[0], np.zeros(dimensions)).x
    chance = special.expit(signed @ mode)
    root = np.linalg.cholesky(np.linalg.inv(signed.T * (chance * (1 - chance)) @ signed + np.eye(dimensions)))
    nodes, masses = special.roots_hermitenorm(min(60, int(3e5 ** (1 / dimensions))))
    grid = np.indices((len(nodes),) * dimensions).reshape(dimensions, -1).T
    x = mode + nodes[grid] @ root.T
    terms = log_likelihood(x) + (nodes[grid] ** 2 - x**2).sum(axis=1) / 2 + np.log(masses / masses.sum())[grid].sum(1)
    truth = special.logsumexp(terms) + np.log(np.diag(root)).sum()
    return Integrand(f"logistic, {rows} rows", dimensions, "normal", log_likelihood, float(truth), likelihood=True)


def heavy_tails(dimensions: int, seed: int = 0) -> Integrand:
    """A product of Cauchy likelihoods."""
    rng = np.random.default_rng([seed, dimensions, 2])
    centres, widths = rng.normal(0, 0.7, dimensions), rng.uniform(0.4, 0.9, dimensions)
    truth = np.log(special.voigt_profile(centres, 1, widths)).sum()

    def log_likelihood(x: np.ndarray) -> np.ndarray:
        return -np.log(np.pi * widths * (1 + ((x - centres) / widths) ** 2)).sum(axis=1)

    return Integrand("heavy tails", dimensions, "normal", log_likelihood, float(truth), likelihood=True)


def _features(dimensions: int, seed: int, rows: int) -> tuple[np.ndarray, np.ndarray, np.random.Generator]:
    rng = np.random.default_rng([seed, dimensions, rows])
    features = 0.7 * rng.normal(size=(rows, dimensions)) + 0.7 * rng.normal(size=(rows, 1))
    return features, rng.normal(size=dimensions), rng


def compared() -> list[Integrand]:
    """The smooth integrands on which the methods are compared."""
    return [
        genz("product peak", 1),
        wave(2),
        genz("product peak", 2),
        genz("corner peak", 3),
        genz("oscillatory", 4),
        genz("gaussian peak", 4),
        genz("gaussian peak", 6),
        heavy_tails(1),
        mixture(2),
        logistic(3),
        regression(4),
        logistic(5),
    ]
