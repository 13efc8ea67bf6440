"""The GPyTorch modules that the exact GP is put together from. Inputs are `batch x rows x columns`."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from botorch.models.transforms.input import InputTransform
from gpytorch.constraints import Interval
from gpytorch.kernels import AdditiveKernel, Kernel, MaternKernel, RBFKernel, ScaleKernel
from torch import Tensor

from nextpoint.engine.models.priors import (
    LENGTHSCALE,
    Layout,
    LogNormal,
    LogScale,
    declare,
    lengthscale_prior,
    log_scale,
    normal_prior,
)
from nextpoint.space import Space
from nextpoint.space.axes import Array, Mask

KernelName = Literal["se", "matern32", "matern52"]

# How much of all the other ordered columns together each one is expected to be mixed with, as a tangent.
MIXING = 0.4
# In standard deviations of an entry's prior.
_MIXING_BOUNDS = Interval(-20.0, 20.0, transform=None)

TREND_TERMS = ("slopes", "bowl", "squares", "products")
TREND_MEDIANS = (0.4, 0.1, 0.05, 0.05)
TREND_VARIANCE = LogNormal(0.1, 2.0, 1e-9, 400.0)
# Results far beyond a narrowed range would swamp the others if the quadratic followed them out.
TREND_REACH = (-1.0, 2.0)


def summands(kernel: Kernel) -> list[Kernel]:
    return list(kernel.kernels) if isinstance(kernel, AdditiveKernel) else [kernel]


def scaled(kernel: Kernel, variance: LogNormal) -> ScaleKernel:
    module = ScaleKernel(kernel, outputscale_constraint=log_scale(variance.low, variance.high))
    declare(module, "outputscale", variance)
    return module


class TiedLengthscales(LogScale):
    """One raw lengthscale for each group of columns. A unit step of a group of k is a step of root k in the cube."""

    def __init__(self, groups: np.ndarray) -> None:
        super().__init__(LENGTHSCALE.low, LENGTHSCALE.high)
        self.groups, self.log_sizes = groups, 0.5 * np.log(np.bincount(groups))[groups]

    def transform(self, tensor: Tensor) -> Tensor:
        return (tensor[..., self.groups] + tensor.new_tensor(self.log_sizes)).exp()


class MixedKernel(Kernel):
    """A stationary kernel over ordered and categorical parameters.

    A categorical has a one-hot column, and so a lengthscale, for each choice; their prior ties them loosely together.
    Among the `mixed` columns the distance is a Mahalanobis one, with a learnt matrix, since valleys seldom follow the
    axes.
    """

    def __init__(
        self, name: KernelName, layout: Layout, mixed: Mask | None = None, groups: np.ndarray | None = None
    ) -> None:
        """`groups` has each column's lengthscale, where they share."""
        super().__init__()
        self.name, width = name, sum(layout.widths) if groups is None else len(groups)
        bounds = log_scale(LENGTHSCALE.low, LENGTHSCALE.high) if groups is None else TiedLengthscales(groups)
        if name == "se":
            self.base_kernel = RBFKernel(ard_num_dims=width, lengthscale_constraint=bounds)
        else:
            nu = 1.5 if name == "matern32" else 2.5
            self.base_kernel = MaternKernel(nu, ard_num_dims=width, lengthscale_constraint=bounds)
        prior = lengthscale_prior(layout)
        self.base_kernel.raw_lengthscale = torch.nn.Parameter(prior.mean[None].clone())
        self.base_kernel.register_prior("lengthscale_prior", prior, "raw_lengthscale")
        self.pairs: Mask | None = None
        if mixed is not None and mixed.sum() > 1:
            self.pairs, self.unit = np.outer(mixed, mixed) & ~np.eye(width, dtype=bool), MIXING / math.sqrt(mixed.sum())
            self.raw_mixing = torch.nn.Parameter(torch.zeros(self.pairs.sum(), dtype=torch.float64))
            self.register_constraint("raw_mixing", _MIXING_BOUNDS)
            self.register_prior("mixing_prior", normal_prior(0.0, 1.0), "raw_mixing")

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        if self.pairs is not None:
            mixing = torch.eye(len(self.pairs)).to(x1)
            mixing = mixing.masked_scatter(torch.from_numpy(self.pairs).to(x1.device), self.unit * self.raw_mixing)
            x1, x2 = x1 @ mixing, x2 @ mixing
        return self.base_kernel.forward(x1, x2, diag=diag, **params)


class QuadraticBasis:
    """Standardised columns and their squares, each set with a variance of about 1 over the unit cube.

    A column that is not `ordered`, such as a category's, has no square.
    """

    def __init__(self, ordered: Mask, parameters: int) -> None:
        self.centre = 0.5 * ordered
        self.linear_scale = np.where(ordered, math.sqrt(12), 1) / math.sqrt(parameters)
        self.square_scale = 12 * ordered / math.sqrt(0.8 * max(ordered.sum(), 1))

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        offsets = x.clamp(*TREND_REACH) - x.new_tensor(self.centre)
        return offsets * x.new_tensor(self.linear_scale), (offsets**2 - 1 / 12) * x.new_tensor(self.square_scale)


class QuadraticKernel(Kernel):
    """A quadratic with random coefficients. Away from the results it carries slope and curvature on.

    Each of its `TREND_TERMS` has a learnt variance, so that a round bowl in d dimensions is known from d + 2 results,
    and a term that does not fit fades away.
    """

    def __init__(self, basis: QuadraticBasis) -> None:
        super().__init__()
        self.basis = basis
        declare(self, "variances", TREND_VARIANCE, np.log(TREND_MEDIANS))

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        (linear1, squares1), (linear2, squares2) = self.basis(x1), self.basis(x2)
        slopes, bowl, squares, products = self.raw_variances.exp()
        linear = dots(linear1, linear2, diag)
        curved = dots(squares * squares1 + bowl * squares1.sum(dim=-1, keepdim=True), squares2, diag)
        return linear * (slopes + products * linear) + curved


class FeatureKernel(Kernel):
    """A sum of features with standard normal weights."""

    def __init__(self, features: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.features = features

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        return dots(self.features(x1), self.features(x2), diag)


class Conditions(InputTransform):
    """Puts a parameter that its `when` switches off at its resting place, so that it has no effect on the model."""

    transform_on_train, transform_on_eval, transform_on_fantasize = False, True, True

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.space = space
        self.resting: Array = np.concatenate([np.full(axis.width, axis.inactive) for axis in space.axes.values()])

    def transform(self, X: Tensor) -> Tensor:
        active = self.space.active(X.numpy(force=True).reshape(-1, X.shape[-1])).reshape(X.shape)
        return torch.where(torch.from_numpy(active).to(X.device), X, X.new_tensor(self.resting))


def dots(left: Tensor, right: Tensor, diag: bool) -> Tensor:
    return (left * right).sum(dim=-1) if diag else left @ right.mT
