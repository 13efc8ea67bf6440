"""A prior from fixed basis functions with normal weights (Rasmussen and Williams 2006, section 2.7)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gpytorch.kernels import Kernel
from gpytorch.means import ConstantMean
from torch import Tensor

from nextpoint.engine.models.autograd import Pullback, closed_form
from nextpoint.space.axes import Array

Features = tuple[Array, Callable[[Array], Array]]
"""`rows x functions`, and the map from a gradient by them to the gradient by the rows."""
Basis = Callable[[Array], Features]


def _through_autograd(basis: Basis, x: Tensor) -> Tensor:
    def step(X: Array) -> tuple[list[Array], Pullback]:
        values, gradient = basis(X.reshape(-1, X.shape[-1]))
        return [values.reshape(*X.shape[:-1], -1)], lambda by: [gradient(by.reshape(values.shape)).reshape(X.shape)]

    return closed_form(step, x)[0]


class BasisKernel(Kernel):
    """The covariance of a sum of the functions with standard normal weights."""

    def __init__(self, basis: Basis) -> None:
        super().__init__()
        self.basis = basis

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        left, right = _through_autograd(self.basis, x1), _through_autograd(self.basis, x2)
        return (left * right).sum(dim=-1) if diag else left @ right.mT


class BasisTerm:
    """The closed form of a scaled `BasisKernel`."""

    def __init__(self, basis: Basis, outputscale: float) -> None:
        self.features, self._outputscale = basis, outputscale

    def covariance(self, left: Features, right: Features) -> tuple[Array, Callable[[Array, Array], Array]]:
        (mine, pullback), theirs = left, self._outputscale * right[0]

        def gradient(by_covariance: Array, by_variance: Array) -> Array:
            return pullback(by_covariance @ theirs + (2 * self._outputscale * by_variance[:, None]) * mine)

        return mine @ theirs.T, gradient

    def variance(self, features: Features) -> Array:
        return self._outputscale * np.einsum("ij,ij->i", features[0], features[0])


class BasisMean(ConstantMean):
    """A constant, plus a sum of the functions with these weights."""

    def __init__(self, basis: Basis, weights: Array) -> None:
        super().__init__()
        self.basis, self.weights = basis, weights

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) + _through_autograd(self.basis, x) @ x.new_tensor(self.weights)

    def added(self, x: Array) -> tuple[Array, Array]:
        """The sum at each row, and its gradient."""
        values, gradient = self.basis(x)
        return values @ self.weights, gradient(np.broadcast_to(self.weights, values.shape))
