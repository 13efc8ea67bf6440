"""Log expected improvement (Ament et al. 2023), with its gradient in closed form."""

import math

import numpy as np
import torch
from botorch.acquisition import LogExpectedImprovement
from botorch.models.model import Model
from botorch.utils.transforms import t_batch_mode_transform
from scipy.special import erfcx, ndtr
from torch import Tensor

from nextpoint.engine.models.autograd import Pullback, closed_form
from nextpoint.engine.models.posteriors import marginals
from nextpoint.space.axes import Array

LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)


def log_expected_excess(mean: Array, std: Array) -> tuple[Array, Array, Array]:
    """log E[max(y, 0)] for a normal y, and its derivatives by the mean and by the standard deviation."""
    # It is std * (pdf(z) + z * cdf(z)). Below zero both terms are divided by pdf(z), which would underflow.
    z = mean / std
    below, above = np.minimum(z, 0), z > 0
    pdf = np.where(above, np.exp(-0.5 * z * z - LOG_ROOT_TAU), 1)
    cdf = np.where(above, ndtr(z), math.sqrt(math.pi / 2) * erfcx(below / -math.sqrt(2)))
    # Far out the two terms cancel, and the asymptote is the more exact.
    gain = std * np.where(z < -1e4, 1 / (below * below + 3), pdf + z * cdf)
    return np.log(gain) - ~above * (0.5 * below * below + LOG_ROOT_TAU), cdf / gain, pdf / gain


class AugmentedLogEI(LogExpectedImprovement):
    """BoTorch's log EI, times the squared share of a new result's variance that is not `noise`.

    Plain EI keeps returning to a noisy incumbent, where one more result teaches next to nothing. Huang et al. 2006
    damp it for the same reason, by another factor. With no noise this equals BoTorch's, whose own `forward` would make
    a round half as long again.
    """

    def __init__(self, model: Model, best_f: float, noise: float = 0.0) -> None:
        super().__init__(model, best_f=torch.tensor(best_f, dtype=torch.float64))
        self.noise = noise

    @t_batch_mode_transform(expected_q=1, assert_output_shape=False)
    def forward(self, X: Tensor) -> Tensor:
        return closed_form(self._of_moments, *marginals(self.model, X))[0]

    def _of_moments(self, mean: Array, variance: Array) -> tuple[list[Array], Pullback]:
        std, total = np.sqrt(variance), variance + self.noise
        logs, by_mean, by_std = log_expected_excess(mean - self.best_f.item(), std)

        def pullback(by_value: Array) -> list[Array]:
            by_value = by_value[..., None, None]
            return [by_value * by_mean, by_value * (by_std / (2 * std) + 2 * self.noise / (variance * total))]

        return [(logs + 2 * np.log(variance / total))[..., 0, 0]], pullback
