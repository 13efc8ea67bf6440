"""A network with a Bayesian last layer (Snoek et al. 2015). Its cost is linear in the results."""

import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import torch
from scipy.linalg import cho_solve, solve_triangular
from scipy.optimize import minimize

from nextpoint.engine.gp import GP, LEAST_VARIANCE
from nextpoint.engine.scores import Bound, Score
from nextpoint.engine.toolbox.network import Network
from nextpoint.engine.toolbox.regression import Regression
from nextpoint.engine.toolbox.slice_sampling import Target
from nextpoint.engine.toolbox.surrogate import Member
from nextpoint.space.axes import Array

# The logarithms of the weights' prior variance, and of the noise variance that is added to any told one.
CENTRE, SPREAD = np.log([1.0, 1e-3]), np.array([1.0, 3.0])
LOW, HIGH = np.log([1e-3, 1e-5]), np.log([1e3, 2.0])
# A value taken as known keeps this share of the noise. With none, 51 running trials would leave no doubt anywhere.
KNOWN = 0.01


@dataclass(frozen=True)
class LastLayer:
    """A normal belief about the weights on the network's last hidden layer, and on a constant."""

    network: Network
    factor: Array
    """The lower Cholesky factor of the weights' precision."""
    weights: Array
    least_noise: float

    def _whitened(self, features: Array) -> Array:
        return solve_triangular(self.factor, features.T, lower=True, check_finite=False)

    def moments(self, x: Array) -> tuple[Array, Array]:
        features = _features(self.network.activations(x))
        return features @ self.weights, (self._whitened(features) ** 2).sum(axis=0) + LEAST_VARIANCE

    def moments_and_gradients(self, x: Array) -> tuple[Array, Array, Array, Array]:
        activations = self.network.activations(x)
        features = _features(activations)
        solved = cho_solve((self.factor, True), features.T, check_finite=False).T
        return (
            features @ self.weights,
            np.maximum((features * solved).sum(axis=1), 0) + LEAST_VARIANCE,
            self.network.gradient(activations, self.weights[:-1]),
            self.network.gradient(activations, 2 * solved[:, :-1]),
        )

    def covariance(self, left: Array, right: Array) -> Array:
        first, second = (self._whitened(_features(self.network.activations(x))) for x in (left, right))
        return first.T @ second

    def given(self, x: Array, y: Array, noise: Array | float = 0.0) -> "LastLayer":
        std = np.sqrt(np.maximum(np.broadcast_to(noise, len(x)), self.least_noise))
        features = _features(self.network.activations(x)) / std[:, None]
        factor = np.transpose(np.linalg.qr(np.vstack([self.factor.T, features]), mode="r"))
        step = cho_solve((factor, True), features.T @ (y / std - features @ self.weights))
        return replace(self, factor=factor, weights=self.weights + step)


class Head:
    """The last layer of one trained network, at any hyperparameters."""

    def __init__(self, network: Network, x: Array, y: Array, told: Array, device: str) -> None:
        """`told` is each result's known noise variance, or 0."""
        self.network, self.y, self.told = network, y, told
        self._features = torch.tensor(_features(network.activations(x)), device=device)
        self.target = Target(self._log_posterior, LOW, HIGH)

    def regression(self, logs: Array) -> Regression:
        return Regression(self._features * math.exp(logs[0] / 2), self.y, self.told + math.exp(logs[1]))

    def _log_posterior(self, logs: Array) -> float:
        return self.regression(logs).log_evidence() - 0.5 * float((((logs - CENTRE) / SPREAD) ** 2).sum())

    def mode(self, start: Array) -> Array:
        start = np.clip(start, LOW, HIGH - 1)
        options = {"maxfev": 40, "xatol": 0.1, "fatol": 0.1, "initial_simplex": start + np.eye(3, 2)}
        bounds = np.column_stack([LOW, HIGH])
        return minimize(
            lambda logs: -self._log_posterior(logs), start, method="Nelder-Mead", bounds=bounds, options=options
        ).x

    def member(self, logs: Array) -> Member:
        regression, std = self.regression(logs), math.exp(logs[0] / 2)
        gram, pull = regression.gram.numpy(force=True), regression.pull.numpy(force=True)
        factor, noise = np.linalg.cholesky(gram + np.eye(len(pull))), float(np.median(regression.noise))
        layer = LastLayer(self.network, factor / std, std * cho_solve((factor, True), pull), KNOWN * noise)
        return Member(layer, regression, noise, _path)


def _features(activations: list[Array]) -> Array:
    return np.column_stack([activations[-1], np.ones(len(activations[-1]))])


def _path(layer: LastLayer, rng: np.random.Generator) -> Score:
    offset = solve_triangular(layer.factor.T, rng.standard_normal(len(layer.weights)))
    return Bound(cast(GP, replace(layer, weights=layer.weights + offset)), 0.0)
