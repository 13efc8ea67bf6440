"""A `GP` as GPyTorch's own modules."""

from typing import TYPE_CHECKING, Any

import gpytorch
import torch
from botorch.models import SingleTaskGP
from botorch.settings import validate_input_scaling

from nextpoint.engine import trend

if TYPE_CHECKING:
    from nextpoint.engine.gp import GP


def stock_model(gp: "GP") -> SingleTaskGP:
    width = gp.x.shape[1]
    if gp.kernel == "se":
        base = gpytorch.kernels.RBFKernel(ard_num_dims=width)
    else:
        base = gpytorch.kernels.MaternKernel(nu=1.5 if gp.kernel == "matern32" else 2.5, ard_num_dims=width)
    kernel = base if gp.tilt is None else _Tilted(base, torch.tensor(gp.tilt))
    kernel = gpytorch.kernels.ScaleKernel(kernel + _Quadratic(gp.trend) if gp.trend else kernel)
    mean = _Dome(gp.trend.basis) if gp.trend else gpytorch.means.ConstantMean()
    x, y, noise = (torch.tensor(array) for array in (gp.x, gp.y[:, None], gp.noise[:, None]))
    with validate_input_scaling(False), gpytorch.settings.min_fixed_noise(double_value=0.0):
        model = SingleTaskGP(x, y, noise, covar_module=kernel, mean_module=mean, outcome_transform=None)
    base.lengthscale = torch.tensor(gp.lengthscales)
    kernel.outputscale = x.new_tensor(gp.outputscale)
    mean.constant = x.new_tensor(gp.mean)
    return model.eval()


def _features(basis: trend.Basis, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    offsets = x.clamp(*trend.REACH) - x.new_tensor(basis.centre)
    return offsets * x.new_tensor(basis.linear_scale), (offsets**2 - 1 / 12) * x.new_tensor(basis.square_scale)


class _Tilted(gpytorch.kernels.Kernel):
    def __init__(self, base: gpytorch.kernels.Kernel, tilt: torch.Tensor) -> None:
        super().__init__()
        self.base = base
        self.register_buffer("tilt", tilt)

    def forward(self, x1: torch.Tensor, x2: torch.Tensor, diag: bool = False, **params: Any) -> torch.Tensor:
        return self.base.forward(x1 @ self.tilt, x2 @ self.tilt, diag=diag, **params)


class _Quadratic(gpytorch.kernels.Kernel):
    def __init__(self, source: trend.Trend) -> None:
        super().__init__()
        self.basis = source.basis
        self.log_variances = torch.nn.Parameter(torch.tensor(source.variances).log())

    def forward(self, x1: torch.Tensor, x2: torch.Tensor, diag: bool = False, **params: Any) -> torch.Tensor:
        def dots(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
            return (left * right).sum(-1) if diag else left @ right.mT

        (linear1, squares1), (linear2, squares2) = _features(self.basis, x1), _features(self.basis, x2)
        slopes = dots(linear1, linear2)
        bowl = dots(squares1.sum(-1, keepdim=True), squares2.sum(-1, keepdim=True))
        return torch.stack([slopes, bowl, dots(squares1, squares2), slopes**2], dim=-1) @ self.log_variances.exp()


class _Dome(gpytorch.means.ConstantMean):
    def __init__(self, basis: trend.Basis) -> None:
        super().__init__()
        self.basis = basis

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x) + trend.DOME * _features(self.basis, x)[1].sum(-1)
