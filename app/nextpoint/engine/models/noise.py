"""The noise of results: told as a `sem`, or inferred."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gpytorch import Module
from gpytorch.kernels import ScaleKernel
from linear_operator.operators import DenseLinearOperator, DiagLinearOperator, LinearOperator
from torch import Tensor

from nextpoint.engine.models.priors import LogNormal, declare
from nextpoint.space.axes import Array

# The variance of a result told without a sem, on the latent scale.
INFERRED = LogNormal(1e-3, 4.0, 1e-8, 2.0)
# Added to every result's variance. It stays tiny unless results contradict their own sem.
NUGGET = LogNormal(1e-8, 1.0, 1e-8, 2.0)
# The factor by which inferred noise is greater at the cheapest fidelity than at the target.
GROWTH = LogNormal(4.0, 2.0, 1.0, 1e6)

Distance = Callable[[Any], Any]
"""Of each row from the target fidelity, for arrays and tensors alike."""


class RowNoise(NamedTuple):
    """A variance for each row, and the share of each learnt variance that is added to it."""

    known: Array
    inferred: Array
    nugget: Array

    @classmethod
    def told(cls, variances: Array) -> "RowNoise":
        """NaN stands for a variance that was not told."""
        return cls(np.nan_to_num(variances), np.isnan(variances) * 1.0, np.ones(len(variances)))

    @classmethod
    def exactly(cls, variances: Array) -> "RowNoise":
        return cls(variances, np.zeros(len(variances)), np.zeros(len(variances)))


class ResultNoise(Module):
    """Takes the place of GPyTorch's `FixedGaussianNoise`, for results of which only some have a known variance."""

    def __init__(
        self, distance: Distance | None = None, nugget: LogNormal = NUGGET, relative_to: ScaleKernel | None = None
    ) -> None:
        """With `relative_to`, the nugget is a share of that kernel's outputscale."""
        super().__init__()
        declare(self, "inferred", INFERRED)
        declare(self, "nugget", nugget)
        if distance:
            declare(self, "growth", GROWTH)
        # In a list, so that it does not become a submodule.
        self.distance, self.relative_to = distance, [relative_to] if relative_to else []
        self.x, self.rows = np.empty((0, 0)), RowNoise.exactly(np.empty(0))
        self.correlated: Array | None = None
        """A covariance of the noise among the first rows, which is added to their own variances."""
        self.inferred_share = 1.0
        """The share of `inferred` in a new result's variance."""
        self.told_at: Callable[[Array], Array | float] = lambda x: 0.0
        """The rest of a new result's variance, which its sem is expected to give."""

    def _learnt(self, x: Tensor, inferred: Tensor | float, nugget: Tensor | float) -> Tensor:
        growth = self.raw_growth * self.distance(x) if self.distance else x.new_zeros(x.shape[:-1])
        unit = self.relative_to[0].outputscale if self.relative_to else 1.0
        return inferred * (self.raw_inferred + growth).exp() + nugget * unit * self.raw_nugget.exp()

    def independent(self) -> Tensor:
        x, known, inferred, nugget = (self.raw_nugget.new_tensor(each) for each in (self.x, *self.rows))
        return known + self._learnt(x, inferred, nugget)

    def covariance(self) -> Tensor:
        covariance = self.independent().diag()
        if self.correlated is not None:
            covariance[: len(self.correlated), : len(self.correlated)] += covariance.new_tensor(self.correlated)
        return covariance

    @property
    def noise(self) -> Tensor:
        return self.independent() if self.correlated is None else self.covariance().diagonal()

    def at(self, X: Tensor) -> Tensor:
        """The variance of a new result at each row."""
        return self._learnt(X, self.inferred_share, 1.0) + X.new_tensor(self.told_at(X.numpy(force=True)))

    def forward(self, *params: Any, noise: Tensor | None = None, **_: Any) -> LinearOperator:
        if noise is not None:
            return DiagLinearOperator(noise)
        return DiagLinearOperator(self.noise) if self.correlated is None else DenseLinearOperator(self.covariance())

    def __call__(self, *params: Any, **options: Any) -> LinearOperator:
        return self.forward(*params, **options)
