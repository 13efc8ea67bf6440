"""How far a fidelity is from its target."""

from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from nextpoint.space import Space
from nextpoint.space.axes import Array, OneHot, log_shift
from nextpoint.spec.base import Point, Value

Rows = TypeVar("Rows", Array, Tensor)

# The search chooses among this many levels, even in the logarithm.
LEVELS = 7


class FidelityScale:
    """The distance is 0 at the target and 1 at the cheap end.

    The cheap end is the least value, or an ordinal's first; where that is the target, the other end.
    """

    def __init__(self, space: Space) -> None:
        assert space.definition.fidelity
        self.name, self.target = space.definition.fidelity.parameter, space.definition.fidelity.target
        axis = space.axes[self.name]
        assert not isinstance(axis, OneHot)
        self.axis, self.column = axis, axis.columns.start
        self._place = float(axis.encode([self.target])[0, 0])
        self._cheap = float(self._place == 0)
        self._shift = log_shift(axis.low, axis.high)
        self._origin, cheap = self._logs(np.array([self._place, self._cheap]))
        self._length = cheap - self._origin
        self.levels = list(dict.fromkeys(map(self.value, np.linspace(0, 1, LEVELS))))
        """The target first."""
        values = [self.value(share) for share in np.linspace(0, 1, 2 * LEVELS - 1)]
        self._exact = list(zip(axis.encode(values)[:, 0].tolist(), values, strict=True))

    def _logs(self, places: Array) -> Array:
        return np.log(self.axis.numbers(places) + self._shift)

    def distance(self, x: Rows) -> Rows:
        return (x[..., self.column] - self._place) / (self._cheap - self._place)

    def bias_features(self, x: Tensor) -> Tensor:
        return torch.stack([self.distance(x), self.distance(x) ** 2], dim=-1)

    def log_share(self, x: Array) -> Array:
        """The logarithm of each row's cost over the target's, if cost is in proportion to the fidelity."""
        return (self._origin - self._logs(x[:, self.column])) * np.sign(self._length)

    def at(self, x: Rows, value: Value) -> Rows:
        moved = x * 1
        moved[..., self.column] = float(self.axis.encode([value])[0, 0])
        return moved

    def at_target(self, x: Rows) -> Rows:
        return self.at(x, self.target)

    def exact(self, row: Array) -> Point:
        """The row's level, if it is at one. Decoding goes through a logarithm, and would miss the target by a hair."""
        return next(
            ({self.name: value} for place, value in self._exact if abs(row[0, self.column] - place) < 1e-12), {}
        )

    def value(self, share: float) -> Value:
        """The fidelity at this share of the way to the cheap end, in the logarithm, to a few digits."""
        axis = self.axis
        if share in (0, 1):
            return axis.decode(np.array([[self._cheap]]))[0] if share else self.target
        number = np.exp(self._origin + share * self._length) - self._shift
        value = axis.decode(axis.from_numbers(np.array([number]))[:, None])[0]
        rounded = value if axis.size else float(f"{value:.3g}")
        return rounded if axis.parameter.allows(rounded) else value
