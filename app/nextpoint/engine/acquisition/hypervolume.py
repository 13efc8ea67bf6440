"""Acquisitions on the hypervolume that a result would add to a front, in closed form.

With independent objectives the expected improvement is a sum over boxes of a product over objectives (Yang et al.
2019). Each factor is the length of the box's side that the outcome is expected to cover: the integral of
P(outcome > t) along it. BoTorch's analytic class has no logarithm, and measures volume on the latent scale.
"""

import math
from collections.abc import Sequence

import numpy as np
from botorch.acquisition import AcquisitionFunction
from botorch.models import ModelList
from botorch.models.model import Model
from botorch.utils.transforms import t_batch_mode_transform
from scipy.special import erfcx, log_ndtr
from torch import Tensor

from nextpoint.engine.acquisition.boxes import Boxes
from nextpoint.engine.acquisition.improvement import log_expected_gain, normal_part
from nextpoint.engine.models.autograd import Pullback, closed_form
from nextpoint.engine.models.folding import Folded
from nextpoint.engine.models.outcome import Outcome
from nextpoint.engine.models.posteriors import marginals
from nextpoint.space.axes import Array

# A warp is taken as straight between the boxes' corners and this many more levels.
KNOTS = 24
# Results within this share of the median's gap tie for the best. Each tie multiplies the volume beyond by BEATABLE.
TIED = 1e-9
BEATABLE = 0.25
IMPOSSIBLE = math.log(1e-6)
# The latent standard deviation that is put on a sure value, so that a dominated one still has a gradient.
BLUR = 0.01


def _difference(logs: Array, slopes: Array, first: np.ndarray, second: np.ndarray) -> tuple[Array, Array]:
    """log(exp(logs[first]) - exp(logs[second])) and its derivatives. Index -1 stands for a term of zero."""
    greater = logs[first]
    ratio = np.exp(np.clip(logs[second] - greater, -700, -1e-12)) * (second >= 0)[:, None]
    return greater + np.log1p(-ratio), (slopes[:, first] - ratio * slopes[:, second]) / (1 - ratio)


def _tail_sums(logs: Array) -> Array:
    return np.logaddexp.accumulate(logs[::-1])[::-1]


class _Sides:
    """One objective's side of each box. The boxes are on the latent scale, and lengths in units of gap."""

    def __init__(self, outcome: Outcome, low: Array, high: Array) -> None:
        self.model, warp, values = outcome.model, outcome.warp, outcome.results.values
        best = float(warp.latent(np.array(warp.best)))
        knots = np.linspace(warp.latent(values).min(), best, KNOTS)
        # The best possible value. Nothing is gained beyond it.
        limit = (
            warp.latent(np.array(outcome.possible)).max()
            if np.isfinite(outcome.possible[int(warp.sign > 0)])
            else np.inf
        )
        knots = np.append(knots, [limit] if np.isfinite(limit) else [])
        self.levels = levels = np.unique(np.concatenate([low, high[np.isfinite(high)], knots[knots > low.min()]]))
        middles = (levels + np.append(levels[1:], levels[-1] + 1)) / 2
        self.log_stretch = -np.log(warp.slope(warp.values(middles)))[:, None]
        # A best value that many results share is likely a limit, such as an error of 0, which a GP knows nothing of.
        self.log_stretch[middles > best] += (np.count_nonzero(warp.gaps(values) <= TIED) - 1) * math.log(BEATABLE)
        self.log_stretch[middles > limit] += IMPOSSIBLE
        self.low = np.searchsorted(levels, low)
        self.high = np.where(np.isfinite(high), np.searchsorted(levels, high), -1)


class LogEHVI(AcquisitionFunction):
    """Volume is measured in the user's units, each objective divided by its warp's spread, whatever the warps are."""

    _log = True

    def __init__(self, outcomes: Sequence[Outcome], boxes: Boxes) -> None:
        super().__init__(ModelList(*(outcome.model for outcome in outcomes)))
        self._sides = [_Sides(*each) for each in zip(outcomes, boxes.low.T, boxes.high.T, strict=True)]
        self._log_weights = np.log(boxes.weights)[:, None]

    @t_batch_mode_transform(expected_q=1, assert_output_shape=False)
    def forward(self, X: Tensor) -> Tensor:
        moments = [each for model in self.model.models for each in self._normal(model, X)]
        return closed_form(lambda *arrays: self._of_moments(arrays, 2 * X.requires_grad), *moments)[0]

    def _normal(self, model: Model, X: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = marginals(normal_part(model), X)
        return mean, variance.sqrt()

    def _tails(self, side: _Sides, mean: Array, std: Array, derivatives: int) -> tuple[Array, Array]:
        """Beyond each level, the log of the expected length (`levels x rows`), and 0 or 2 derivatives."""
        logs, *slopes = log_expected_gain(side.model, mean, std, side.levels[:, None])
        each = np.arange(len(logs))
        steps, step_slopes = _difference(logs, np.array(slopes)[:derivatives], each, np.append(each[1:], -1))
        steps += side.log_stretch
        tails = _tail_sums(steps)
        for slope in step_slopes:
            # A tail's derivative is a weighted mean of its steps'. Shifted to be positive, they too add up as logs.
            shift = 1 - slope.min(axis=0)
            slope[:] = np.exp(_tail_sums(steps + np.log(np.maximum(slope + shift, 1))) - tails) - shift
        return tails, step_slopes

    def _of_moments(self, moments: Sequence[Array], derivatives: int) -> tuple[list[Array], Pullback]:
        found = [
            _difference(*self._tails(side, mean.ravel(), std.ravel(), derivatives), side.low, side.high)
            for side, mean, std in zip(self._sides, moments[::2], moments[1::2], strict=True)
        ]
        boxes = self._log_weights + sum(logs for logs, _ in found)
        top = boxes.max(axis=0)
        shares = np.exp(np.maximum(boxes - top, -700))
        total, shape = shares.sum(axis=0), moments[0].shape

        def pullback(by_value: Array) -> list[Array]:
            scale = by_value.ravel() / total
            return [((each * shares).sum(axis=0) * scale).reshape(shape) for _, slopes in found for each in slopes]

        return [(top + np.log(total)).reshape(shape[:-2])], pullback


class LogHypervolumeImprovement(LogEHVI):
    """Of the posterior mean plus `kappa` standard deviations in each objective (Ponweiser et al. 2008)."""

    def __init__(self, outcomes: Sequence[Outcome], boxes: Boxes, kappa: float) -> None:
        super().__init__(outcomes, boxes)
        self.kappa = kappa

    def _normal(self, model: Model, X: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = marginals(model, X)
        hope = mean + self.kappa * variance.sqrt()
        # The measured value that is as far from a target.
        hope = model.centre + hope.clamp_max(0) if isinstance(model, Folded) else hope
        return hope, mean.new_full(mean.shape, BLUR)


class LogProbabilityOfNonDominance(LogEHVI):
    """That a result, made worse by `margin` in each objective, would add to the front (Keane 2006)."""

    def __init__(self, outcomes: Sequence[Outcome], boxes: Boxes, margin: float) -> None:
        super().__init__(outcomes, boxes)
        self.margin = margin

    def _normal(self, model: Model, X: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = marginals(model, X)
        return mean, variance.sqrt()

    def _tails(self, side: _Sides, mean: Array, std: Array, derivatives: int) -> tuple[Array, Array]:
        z = (mean - self.margin - side.levels[:, None]) / std
        by_mean = math.sqrt(2 / math.pi) / erfcx(np.minimum(z, 30) / -math.sqrt(2)) / std
        return log_ndtr(z), np.array([by_mean, -by_mean * z])[:derivatives]
