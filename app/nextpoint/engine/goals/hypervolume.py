"""The logarithm of the expected hypervolume improvement, in closed form.

With independent objectives it is a sum over the region's boxes of a product over objectives (Yang et al. 2019). Each
factor is the length of the box's side that the outcome is expected to cover: the integral of P(outcome > t) along it.
"""

from collections.abc import Sequence

import numpy as np

from nextpoint.engine.fitting import Fit
from nextpoint.engine.goals.region import Region
from nextpoint.engine.scores import LogEI
from nextpoint.space.axes import Array

# A warp is taken as straight between the boxes' corners and this many more levels.
KNOTS = 24
# Results within this share of the median's gap tie for the best. Each tie multiplies the volume beyond by BEATABLE.
TIED = 1e-9
BEATABLE = 0.25
# Rows are scored a few at a time, so that the arrays of rows by boxes stay in the processor's cache.
CELLS = 2**15


def _difference(logs: Array, slopes: Array, first: np.ndarray, second: np.ndarray) -> tuple[Array, Array]:
    """log(exp(logs[first]) - exp(logs[second])) and its derivatives. Index -1 stands for a term of zero."""
    greater = logs[first]
    ratio = np.exp(np.clip(logs[second] - greater, -700, -1e-12)) * (second >= 0)[:, None]
    return greater + np.log1p(-ratio), (slopes[:, first] - ratio * slopes[:, second]) / (1 - ratio)


def _tail_sums(logs: Array) -> Array:
    return np.logaddexp.accumulate(logs[::-1])[::-1]


def _log_chance_beatable(fit: Fit) -> float:
    """A best value that many results share is likely a limit, such as an error of 0, which a GP knows nothing of."""
    ties = np.count_nonzero(fit.warp.gaps(fit.results.values) <= TIED) - 1
    return ties * np.log(BEATABLE)


class _Sides:
    """One objective's side of each box. The boxes are on the latent scale, and lengths on the user's."""

    def __init__(self, fit: Fit, low: Array, high: Array) -> None:
        warp, self._improvement = fit.warp, LogEI(fit.gp, 0.0)
        best = float(warp.latent(np.array(warp.best)))
        knots = np.linspace(fit.gp.y.min(), best, KNOTS)
        self._levels = levels = np.unique(np.concatenate([low, high[np.isfinite(high)], knots[knots > low.min()]]))
        middles = (levels + np.append(levels[1:], levels[-1] + 1)) / 2
        self._log_stretch = -np.log(warp.slope(warp.values(middles)) * warp.spread)[:, None]
        self._log_stretch[middles > best] += _log_chance_beatable(fit)
        self._low = np.searchsorted(levels, low)
        self._high = np.where(np.isfinite(high), np.searchsorted(levels, high), -1)

    def covered(self, mean: Array, std: Array, derivatives: int) -> tuple[Array, Array]:
        """The log of each expected length (`boxes x rows`), and 0 or 2 derivatives: by the mean and by the std."""
        logs, *slopes = self._improvement.of_moments(mean - self._levels[:, None], std)
        each = np.arange(len(logs))
        steps, step_slopes = _difference(logs, np.array(slopes)[:derivatives], each, np.append(each[1:], -1))
        steps += self._log_stretch
        tails = _tail_sums(steps)
        for slope in step_slopes:
            # A tail's derivative is a weighted mean of its steps'. Shifted to be positive, they too add up as logs.
            shift = 1 - slope.min(axis=0)
            slope[:] = np.exp(_tail_sums(steps + np.log(np.maximum(slope + shift, 1))) - tails) - shift
        return _difference(tails, step_slopes, self._low, self._high)


class LogEHVI:
    """Volume is measured in the user's units, each objective divided by its warp's spread, whatever the warps are."""

    differentiable = True

    def __init__(self, fits: Sequence[Fit], region: Region) -> None:
        self._models = [fit.gp for fit in fits]
        self._sides = [_Sides(*each) for each in zip(fits, region.low.T, region.high.T, strict=True)]
        self._log_weights = np.log(region.weights)[:, None]

    def _of_moments(self, means: Sequence[Array], stds: Array, derivatives: int) -> tuple[Array, list[Array]]:
        found = [side.covered(mean, std, derivatives) for side, mean, std in zip(self._sides, means, stds, strict=True)]
        boxes = self._log_weights + sum(logs for logs, _ in found)
        top = boxes.max(axis=0)
        shares = np.exp(np.maximum(boxes - top, -700))
        total = shares.sum(axis=0)
        return top + np.log(total), [(slopes * shares).sum(axis=1) / total for _, slopes in found]

    def values(self, x: Array) -> Array:
        means, variances = np.stack([model.moments(x) for model in self._models], axis=1)
        size = max(CELLS // len(self._log_weights), 1)
        parts = [slice(start, start + size) for start in range(0, len(x), size)]
        return np.concatenate([self._of_moments(means[:, part], variances[:, part] ** 0.5, 0)[0] for part in parts])

    def values_and_gradients(self, x: Array) -> tuple[Array, Array]:
        means, variances, of_means, of_variances = zip(
            *(model.moments_and_gradients(x) for model in self._models), strict=True
        )
        stds = np.sqrt(variances)
        values, slopes = self._of_moments(means, stds, 2)
        by_mean, by_std = np.stack(slopes, axis=1)
        return values, (by_mean[..., None] * of_means + (by_std / (2 * stds))[..., None] * of_variances).sum(axis=0)
