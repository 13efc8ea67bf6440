"""Families of distributions, fitted to many samples at once. Samples are the rows of `x`.

Maximum likelihood is the posterior mode under a flat prior, so one function serves both.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import digamma, polygamma

from nextpoint.spec.predictions.bootstrap import Estimator, FamilyName, Prior

Fitted = list[np.ndarray]


class Family(NamedTuple):
    parameters: tuple[str, ...]
    support: str
    allows: Callable[[np.ndarray], np.ndarray]
    distribution: Callable[..., Any]
    mode: Callable[[np.ndarray, Prior], Fitted]
    moments: Callable[[np.ndarray, np.ndarray], Fitted]
    """From the mean and the variance."""
    sufficient: Callable[[np.ndarray, float], list[np.ndarray]] = lambda x, centre: [x]
    """The terms whose sums are sufficient statistics. `centre` is a typical value, which keeps squares exact."""
    flat: Prior = Prior(alpha=1, beta=0)


def fit_family(name: FamilyName, x: np.ndarray, estimator: Estimator, prior: Prior | None) -> np.ndarray:
    """Parameters by samples."""
    family = FAMILIES[name]
    if estimator == "moments":
        return np.array(family.moments(x.mean(axis=1), _variance(x)))
    return np.array(family.mode(x, prior if prior and estimator == "map" else family.flat))


def normal_posterior(x: np.ndarray, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
    """The posterior's centre, and its sum of squares: the data's, the prior's, and their disagreement's."""
    count, mean = x.shape[1], x.mean(axis=1)
    share = prior.weight / (prior.weight + count)
    squares = count * _variance(x) + 2 * prior.beta + count * share * (mean - prior.mean) ** 2
    return mean + share * (prior.mean - mean), squares


def _variance(x: np.ndarray) -> np.ndarray:
    # Exactly 0 for equal values, whatever the rounding of their mean.
    return (x - x[:, :1]).var(axis=1)


def _normal_mode(x: np.ndarray, prior: Prior) -> Fitted:
    centre, squares = normal_posterior(x, prior)
    return [centre, np.sqrt(squares / (x.shape[1] + 2 * (prior.alpha - 1) + (prior.weight > 0)))]


def _lognormal_moments(mean: np.ndarray, variance: np.ndarray) -> Fitted:
    log_variance = np.log1p(variance / mean**2)
    return [np.log(mean) - log_variance / 2, np.sqrt(log_variance)]


def _gamma_moments(mean: np.ndarray, variance: np.ndarray) -> Fitted:
    return [mean**2 / variance, mean / variance]


def _beta_moments(mean: np.ndarray, variance: np.ndarray) -> Fitted:
    size = mean * (1 - mean) / variance - 1
    return [mean * size, (1 - mean) * size]


def _gamma_mode(x: np.ndarray, prior: Prior) -> Fitted:
    mean, mean_log = x.mean(axis=1), np.log(x).mean(axis=1)

    def derivatives(shape: np.ndarray, rate: np.ndarray) -> Fitted:
        slopes = [np.log(rate) - digamma(shape) + mean_log, shape / rate - mean]
        return [*slopes, -polygamma(1, shape), 1 / rate, -shape / rate**2]

    return _newton(derivatives, _gamma_moments, x, prior)


def _beta_mode(x: np.ndarray, prior: Prior) -> Fitted:
    mean_log, mean_log_rest = np.log(x).mean(axis=1), np.log1p(-x).mean(axis=1)

    def derivatives(a: np.ndarray, b: np.ndarray) -> Fitted:
        first, second = digamma(a + b), polygamma(1, a + b)
        slopes = [first - digamma(a) + mean_log, first - digamma(b) + mean_log_rest]
        return [*slopes, second - polygamma(1, a), second, second - polygamma(1, b)]

    return _newton(derivatives, _beta_moments, x, prior)


def _newton(
    derivatives: Callable[[np.ndarray, np.ndarray], Fitted],
    moments: Callable[[np.ndarray, np.ndarray], Fitted],
    x: np.ndarray,
    prior: Prior,
) -> Fitted:
    """The mode of a concave posterior in two positive parameters, or NaN where none is found.

    `derivatives` gives the mean log likelihood's two slopes and its Hessian's entries aa, ab and bb.
    """
    a, b = moments(x.mean(axis=1), _variance(x))
    shape, rate = (prior.alpha - 1) / x.shape[1], prior.beta / x.shape[1]
    for _ in range(100):
        da, db, aa, ab, bb = derivatives(a, b)
        da, db, aa, bb = da + shape / a - rate, db + shape / b - rate, aa - shape / a**2, bb - shape / b**2
        # Relative steps, shortened together so that both parameters stay positive.
        steps = np.array([(ab * db - bb * da) / a, (ab * da - aa * db) / b]) / (aa * bb - ab**2)
        steps /= np.maximum(-steps.min(axis=0) / 0.9, 1)
        a, b = a * (1 + steps[0]), b * (1 + steps[1])
        moving = np.abs(steps).max(axis=0) > 1e-6
        if not moving.any():
            break
    return [np.where(moving, np.nan, a), np.where(moving, np.nan, b)]


FAMILIES: dict[FamilyName, Family] = {
    "normal": Family(
        ("mean", "std"),
        "finite",
        np.isfinite,
        stats.norm,
        _normal_mode,
        lambda mean, variance: [mean, variance**0.5],
        lambda x, centre: [x - centre, (x - centre) ** 2],
    ),
    "lognormal": Family(
        ("log_mean", "log_std"),
        "above 0",
        lambda x: x > 0,
        lambda log_mean, log_std: stats.lognorm(log_std, scale=np.exp(log_mean)),
        lambda x, prior: _normal_mode(np.log(x), prior),
        _lognormal_moments,
        lambda x, centre: [np.log(x / centre), np.log(x / centre) ** 2],
    ),
    "exponential": Family(
        ("rate",),
        "at least 0",
        lambda x: x >= 0,
        lambda rate: stats.expon(scale=1 / rate),
        lambda x, prior: [(x.shape[1] + prior.alpha - 1) / (x.sum(axis=1) + prior.beta)],
        lambda mean, variance: [1 / mean],
    ),
    "gamma": Family(
        ("shape", "rate"),
        "above 0",
        lambda x: x > 0,
        lambda shape, rate: stats.gamma(shape, scale=1 / rate),
        _gamma_mode,
        _gamma_moments,
        lambda x, centre: [x, np.log(x)],
    ),
    "beta": Family(
        ("a", "b"),
        "between 0 and 1",
        lambda x: (x > 0) & (x < 1),
        stats.beta,
        _beta_mode,
        _beta_moments,
        lambda x, centre: [np.log(x), np.log1p(-x)],
    ),
    "poisson": Family(
        ("rate",),
        "whole numbers from 0 to 1e9",
        lambda x: (x >= 0) & (x <= 1e9) & (x % 1 == 0),
        stats.poisson,
        lambda x, prior: [(x.sum(axis=1) + prior.alpha - 1) / (x.shape[1] + prior.beta)],
        lambda mean, variance: [mean],
    ),
    "bernoulli": Family(
        ("p",),
        "0 or 1",
        lambda x: (x == 0) | (x == 1),
        stats.bernoulli,
        lambda x, prior: [
            np.minimum((x.sum(axis=1) + prior.alpha - 1) / (x.shape[1] + prior.alpha + prior.beta - 2), 1)
        ],
        lambda mean, variance: [mean],
        flat=Prior(alpha=1, beta=1),
    ),
}
