"""How far a fidelity is from its target."""

import numpy as np

from nextpoint.space import Space
from nextpoint.space.axes import Array, OneHot
from nextpoint.spec.base import Value

# A range that reaches zero is shifted by this share of its length, so that it has a logarithm.
SHIFT = 0.01


class Scale:
    """The distance is 0 at the target and 1 at the cheap end, and even in the logarithm, as learning curves are.

    The cheap end is the least value, or an ordinal's first; where that is the target, the other end.
    """

    def __init__(self, space: Space) -> None:
        assert space.definition.fidelity
        self.name, self.target = space.definition.fidelity.parameter, space.definition.fidelity.target
        axis = space.axes[self.name]
        assert not isinstance(axis, OneHot)
        self._axis, self.column = axis, axis.columns.start
        self._place = float(axis.encode([self.target])[0, 0])
        self._shift = 0.0 if axis.low > 0 else SHIFT * (axis.high - axis.low) - axis.low
        self._origin, cheap = self._logs(np.array([self._place, float(self._place == 0)]))
        self._length = cheap - self._origin
        self.nats = abs(float(self._length))
        """The logarithm of the ratio between the target and the cheap end."""

    def _logs(self, places: Array) -> Array:
        return np.log(self._axis.numbers(places) + self._shift)

    def distance(self, x: Array) -> Array:
        return (self._logs(x[:, self.column]) - self._origin) / self._length

    def inputs(self, x: Array) -> Array:
        """The rows, with the distance in the fidelity's column."""
        return self._with(x, self.distance(x))

    def at_target(self, x: Array) -> Array:
        return self._with(x, self._place)

    def at(self, x: Array, value: Value) -> Array:
        return self._with(x, self._axis.encode([value])[0, 0])

    def value(self, distance: float) -> Value:
        """The fidelity nearest to this distance, to a few digits."""
        axis = self._axis
        if distance in (0, 1):
            return axis.decode(np.array([[float(self._place == 0)]]))[0] if distance else self.target
        number = np.exp(self._origin + distance * self._length) - self._shift
        value = axis.decode(axis.from_numbers(np.array([number]))[:, None])[0]
        rounded = value if axis.size else float(f"{value:.3g}")
        return rounded if axis.parameter.allows(rounded) else value

    def _with(self, x: Array, column: Array | float) -> Array:
        x = x.copy()
        x[:, self.column] = column
        return x
