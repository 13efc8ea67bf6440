"""BFGS from several starts at once, at one batched evaluation a step.

SciPy's L-BFGS-B costs more per step than these functions do, and its line search cannot be held to a budget.
"""

from collections.abc import Callable

import numpy as np

from nextpoint.space.axes import Array

Differentiable = Callable[[Array], tuple[Array, Array]]
"""`starts x width` to values and gradients. A value of -inf refuses a row."""


def ascend(
    function: Differentiable,
    starts: Array,
    low: Array,
    high: Array,
    *,
    steps: int,
    stride: Array | float,
    tolerance: float,
    project: Callable[[Array], Array] | None = None,
) -> tuple[Array, Array]:
    """Climbs within the bounds, and returns the rows reached with their values.

    `stride` is the length of the first step. It stops early once no start expects to gain `tolerance`.
    """
    x = starts.copy()
    count, width = x.shape
    values, gradients = function(x)
    curvature = np.tile(np.eye(width), (count, 1, 1))
    learnt = np.zeros(count, dtype=bool)
    reach = np.full(count, stride)
    for _ in range(steps):
        free = ~(((x <= low) & (gradients <= 0)) | ((x >= high) & (gradients >= 0)))
        step = (curvature @ (gradients * free)[..., None])[..., 0] * free
        length = np.sqrt(_dots(step, step)) + 1e-300
        step = step / length[:, None] * np.where(learnt, np.minimum(length, reach), reach)[:, None]
        if _dots(step, gradients).max() < tolerance:
            break
        trial = np.minimum(np.maximum(x + step, low), high)
        trial = project(trial) if project else trial
        trial_values, trial_gradients = function(trial)
        step, change = trial - x, (gradients - trial_gradients) * free
        bend = _dots(step, change)
        length = np.sqrt(_dots(step, step))
        # A step that failed by far says little about the curvature here.
        useful = (bend > 1e-10) & (trial_values > values - 4 * np.abs(_dots(step, gradients)))
        inverse = useful / np.where(useful, bend, 1)
        if (first := useful & ~learnt).any():
            curvature[first] *= (length[first] ** 2 * inverse[first])[:, None, None]
            learnt |= useful
        image = (curvature @ change[..., None])[..., 0] * inverse[:, None]
        half = (0.5 * inverse * (1 + _dots(change, image)))[:, None] * step - image
        update = half[:, :, None] * step[:, None, :]
        curvature += update + update.transpose(0, 2, 1)
        better = trial_values > values
        # With no curvature to learn from, a longer step is the only way to speed up.
        curvature[better & ~useful] *= 2
        reach = np.where(better, np.maximum(reach, 2 * length), 0.3 * length)
        x[better], values[better], gradients[better] = trial[better], trial_values[better], trial_gradients[better]
    return x, values


def _dots(left: Array, right: Array) -> Array:
    return np.add.reduce(left * right, axis=1)
