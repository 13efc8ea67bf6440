"""Points in the prior's standard coordinates, in which every parameter has mean 0 and variance 1."""

from collections.abc import Sequence

import numpy as np

from nextpoint.engine.quadrature.measure import HALF_WIDTH, NORMAL, UNIFORM, Measure
from nextpoint.space import Space
from nextpoint.space.axes import Array, Mask
from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import PRIOR_REACH, FloatParameter

# Data that contradict a normal prior can put the posterior far out in its tail, so the search goes this far.
SEARCH_REACH = 100.0


class Domain:
    def __init__(self, definition: Definition) -> None:
        self._space = Space(definition)
        self._names = list(definition.by_name)
        self._normals = {
            column: parameter.prior
            for column, parameter in enumerate(definition.parameters)
            if isinstance(parameter, FloatParameter) and parameter.prior
        }
        self.dimensions = len(self._names)
        normal = [column in self._normals for column in range(self.dimensions)]
        self.prior = Measure.standard([NORMAL if each else UNIFORM for each in normal])
        self._spans = 2 * np.where(normal, PRIOR_REACH, HALF_WIDTH)
        self._reach = np.where(normal, SEARCH_REACH, HALF_WIDTH)

    def encode(self, points: Sequence[Point]) -> Array:
        return (self._space.encode(points) - 0.5) * self._spans

    def decode(self, x: Array, fixed: Point) -> Point:
        (point,) = self._space.decode(x[None] / self._spans + 0.5)
        for column, prior in self._normals.items():
            point[self._names[column]] = prior.mean + prior.std * float(x[column])
        return point | fixed

    def contains(self, x: Array) -> Mask:
        return (np.abs(x) / self._reach).max(axis=1) <= 1 + 1e-12

    def box(self, fixed: Point) -> tuple[Array, Array]:
        """The least and greatest coordinates that a suggestion may have."""
        held = [name in fixed for name in self._names]
        (values,) = self.encode([fixed])
        return np.where(held, values, -self._reach), np.where(held, values, self._reach)
