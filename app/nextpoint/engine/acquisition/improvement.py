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
from nextpoint.engine.models.folding import Folded
from nextpoint.engine.models.posteriors import marginals
from nextpoint.space.axes import Array

LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)
# In standard deviations. The density is level across a narrower window, and its second difference loses its digits.
NARROW = 1e-3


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


def log_expected_gain(model: Model, mean: Array, std: Array, level: Array | float) -> tuple[Array, Array, Array]:
    """As `log_expected_excess`, of the model's output over a level. The moments are those of `normal_part(model)`.

    For a distance from a target it is E[max(width - |y|, 0)] (Uhrenholt and Jensen 2019), a second difference of the
    expected excess. A normal approximation would promise distances below zero.
    """
    if not isinstance(model, Folded):
        return log_expected_excess(mean - level, std)
    offset, width = mean - model.centre, np.maximum(-level, 1e-100)
    wide = np.maximum(width, NARROW * std)
    logs, by_mean, by_std = np.stack([log_expected_excess(way * wide - abs(offset), std) for way in (1, 0, -1)], axis=1)
    terms = np.exp(logs - logs[0])
    terms[1] *= -2
    total = np.maximum(terms.sum(axis=0), 1e-12)
    by_offset, by_std = ((terms * each).sum(axis=0) / total for each in (by_mean, by_std))
    return logs[0] + np.log(total) + 2 * np.log(width / wide), -np.sign(offset) * by_offset, by_std


def normal_part(model: Model) -> Model:
    return model.measured if isinstance(model, Folded) else model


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
        return closed_form(self._of_moments, *marginals(normal_part(self.model), X))[0]

    def _of_moments(self, mean: Array, variance: Array) -> tuple[list[Array], Pullback]:
        std, total = np.sqrt(variance), variance + self.noise
        logs, by_mean, by_std = log_expected_gain(self.model, mean, std, self.best_f.item())

        def pullback(by_value: Array) -> list[Array]:
            by_value = by_value[..., None, None]
            return [by_value * by_mean, by_value * (by_std / (2 * std) + 2 * self.noise / (variance * total))]

        return [(logs + 2 * np.log(variance / total))[..., 0, 0]], pullback
