"""How one parameter maps to columns of the unit cube."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpoint.spec.base import ABSENT, Absent, Value
from nextpoint.spec.limits import CHOICES
from nextpoint.spec.parameters import (
    CategoricalParameter,
    FloatParameter,
    IntParameter,
    OrdinalParameter,
    Parameter,
    is_number,
    is_numeric,
)

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

MIDDLE = 0.5
"""Where an inactive parameter sits, so that it adds no distance between two points that both lack it."""
# Points beyond a narrowed range keep their place up to this many ranges away.
REACH = 100.0
# Rows that agree to this many decimals are one point to the search.
KEY_DECIMALS = 10
# Over a narrower ratio a logarithmic scale is linear, and its logarithms would only lose digits.
LEAST_LOG_RATIO = 1 + 1e-6
# A categorical with descriptors keeps a column for each choice up to this many. Beyond, its index times TAG is one.
ONE_HOT_UP_TO, TAG = 128, 1e-9


def log_shift(low: float, high: float) -> float:
    """What to add to a range that reaches zero, so that it has a logarithm. It then starts at 1% of its length."""
    return 0.0 if low > 0 else 0.01 * (high - low) - low


class Range:
    """A float or an int: one column, 0 at its least value and 1 at its greatest."""

    width = 1
    inactive = MIDDLE

    def __init__(self, parameter: FloatParameter | IntParameter, column: int, *, is_fidelity: bool = False) -> None:
        """A fidelity is on a log scale, as learning curves are."""
        self.parameter = parameter
        self.columns = slice(column, column + 1)
        self.size = parameter.size
        self.step = float(parameter.step or 0)
        self.low = float(parameter.bounds[0])
        self.high = float(parameter.value_at(self.size - 1) if self.size else parameter.bounds[1])
        self._shift = log_shift(self.low, self.high) if is_fidelity else 0.0
        self._log = (parameter.log or is_fidelity) and self.high > LEAST_LOG_RATIO * self.low
        self.is_coarse = (
            not self.size and math.ulp(max(-self.low, self.high)) > (self.high - self.low) / 10**KEY_DECIMALS
        )
        """Continuous, but with so few floats that rows which the search tells apart decode to one value."""
        self._origin = float(self._scaled(self.low))
        self._span = float(self._scaled(self.high)) - self._origin

    def _scaled(self, numbers: Any) -> Array:
        return np.log(np.maximum(numbers + self._shift, np.finfo(float).tiny)) if self._log else np.asarray(numbers)

    def from_numbers(self, numbers: Array) -> Array:
        if not self._span:
            return MIDDLE + np.sign(numbers - self.low)
        with np.errstate(over="ignore"):
            return np.clip((self._scaled(numbers) - self._origin) / self._span, -REACH, REACH)

    def numbers(self, unit: Array) -> Array:
        """The values in the user's units, off the grid where `unit` is."""
        scaled = self._origin + unit * self._span
        inner = np.clip(np.exp(scaled) - self._shift if self._log else scaled, self.low, self.high)
        return np.where(unit <= 0, self.low, np.where(unit >= 1, self.high, inner))

    def indices(self, block: Array) -> Array:
        return np.rint((self.numbers(block[:, 0]) - self.low) / (self.step or 1))

    def from_indices(self, indices: Array) -> Array:
        return self.from_numbers(np.minimum(self.low + indices * self.step, self.high))[:, None]

    def encode(self, values: Sequence[Value | Absent]) -> Array:
        numbers = np.array([np.nan if value is ABSENT else value for value in values], dtype=float)
        return np.where(np.isnan(numbers), MIDDLE, self.from_numbers(numbers))[:, None]

    def decode(self, block: Array) -> list[Value]:
        if self.size:
            return [self.parameter.value_at(min(int(index), self.size - 1)) for index in self.indices(block)]
        numbers = self.numbers(block[:, 0]) + 0.0
        if is_number(guess := self.parameter.guess):
            # The way through the cube would turn 0.3 into 0.2999999999999998.
            numbers[np.abs(block - self.encode([guess]))[:, 0] < 1e-14] = guess
        return numbers.tolist()

    def spread(self, uniform: Array) -> Array:
        """Uniform numbers as values, with the end values of a grid given a whole cell each."""
        if not self.size:
            return uniform[:, None]
        if not self._log:
            return self.from_indices(np.minimum(np.floor(uniform * self.size), self.size - 1))
        low, high = self.low + self._shift, self.high + self._shift + self.step / 2
        low = max(low - self.step / 2, low / 2)
        return self.from_indices(self.indices(self.from_numbers(low * (high / low) ** uniform - self._shift)[:, None]))


class Ladder:
    """An ordinal: one column, with its values evenly spaced by rank."""

    width = 1
    inactive = MIDDLE

    def __init__(self, parameter: OrdinalParameter, column: int) -> None:
        self.parameter = parameter
        self.columns = slice(column, column + 1)
        self.size = parameter.size
        self._places = np.linspace(0, 1, self.size) if self.size > 1 else np.array([MIDDLE])
        self._numbers = np.array(parameter.values if is_numeric(parameter) else range(self.size), dtype=float)
        self._order = np.argsort(self._numbers)
        self.low, self.high = float(self._numbers.min()), float(self._numbers.max())

    def from_numbers(self, numbers: Array) -> Array:
        """The places of the nearest values."""
        ordered = self._numbers[self._order]
        return self._places[self._order[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, numbers)]]

    def numbers(self, unit: Array) -> Array:
        return self._numbers[self.indices(unit[:, None]).astype(int)]

    def indices(self, block: Array) -> Array:
        return np.rint(np.clip(block[:, 0], 0, 1) * (self.size - 1))

    def from_indices(self, indices: Array) -> Array:
        return self._places[indices.astype(int), None]

    def encode(self, values: Sequence[Value | Absent]) -> Array:
        return np.array([self._place(value) for value in values], dtype=float)[:, None]

    def _place(self, value: Value | Absent) -> float:
        if value is ABSENT:
            return MIDDLE
        if (index := self.parameter.index_of(value)) is not None:
            return self._places[index]
        if not (is_number(value) and is_numeric(self.parameter)):
            return -1.0
        ordered, places = self._numbers[self._order], self._places[self._order]
        beyond = np.copysign(1 / self.size, places[-1] - places[0])
        return float(np.interp(float(value), ordered, places, places[0] - beyond, places[-1] + beyond))

    def decode(self, block: Array) -> list[Value]:
        return [self.parameter.values[int(index)] for index in self.indices(block)]

    def spread(self, uniform: Array) -> Array:
        return self.from_indices(np.minimum(np.floor(uniform * self.size), self.size - 1))


class OneHot:
    """A categorical: a column for each choice. An inactive or unlisted choice is all zeros."""

    inactive: Array | float = 0.0

    def __init__(self, parameter: CategoricalParameter, column: int) -> None:
        self.parameter = parameter
        self.size = self.width = parameter.size
        self.columns = slice(column, column + self.size)

    def indices(self, block: Array) -> Array:
        return block.argmax(axis=1).astype(float)

    def from_indices(self, indices: Array) -> Array:
        return (indices[:, None] == np.arange(self.size)).astype(float)

    def encode(self, values: Sequence[Value | Absent]) -> Array:
        found = [None if value is ABSENT else self.parameter.index_of(value) for value in values]
        return self.from_indices(np.array(found, dtype=float))

    def decode(self, block: Array) -> list[Value]:
        return [self.parameter.values[index] for index in self.indices(block).astype(int)]

    def spread(self, uniform: Array) -> Array:
        return self.from_indices(np.minimum(np.floor(uniform * self.size), self.size - 1))


class Described(OneHot):
    """A categorical with descriptors: a column for each of them, after the choices' own.

    Among very many choices, where few are tried twice, one negligible column tells them apart instead.
    """

    def __init__(self, parameter: CategoricalParameter, column: int) -> None:
        super().__init__(parameter, column)
        self.own = self.size if self.size <= ONE_HOT_UP_TO else 1
        """How many of its columns are not descriptors."""
        self.table, self.inactive = (
            _kept(_Same(parameter.digest, parameter)) if self.size > CHOICES else _described(parameter, self.own)
        )
        self.width = self.table.shape[1]
        self.columns = slice(column, column + self.width)

    def indices(self, block: Array) -> Array:
        if self.own == self.size:
            return super().indices(block[:, : self.own])
        found = np.rint(np.clip(block[:, 0] / TAG, 0, self.size - 1)).astype(int)
        # A blend of choices, as a continuous search makes it, takes the nearest.
        for index in np.flatnonzero((self.table[found] != block).any(axis=1) & (block != self.inactive).any(axis=1)):
            found[index] = ((self.table - block[index]) ** 2).sum(axis=1).argmin()
        return found.astype(float)

    def from_indices(self, indices: Array) -> Array:
        return np.where(np.isnan(indices)[:, None], self.inactive, self.table[np.nan_to_num(indices).astype(int)])


@dataclass(frozen=True)
class _Same:
    digest: str
    parameter: CategoricalParameter = field(compare=False)


@lru_cache(maxsize=2)
def _kept(same: _Same) -> tuple[Array, Array]:
    """A round makes many spaces, and a library's table is slow to make."""
    return _described(same.parameter, 1)


def _described(parameter: CategoricalParameter, own: int) -> tuple[Array, Array]:
    """Each choice's row, and an inactive one's."""
    size, columns = parameter.size, map(np.asarray, (parameter.descriptors or {}).values())
    varied = [(column - column.min()) / extent for column in columns if (extent := np.ptp(column))]
    table = np.column_stack([np.eye(size) if own == size else np.arange(size) * TAG, *varied])
    # Two choices then lie about as far apart as their one-hot rows do, or nearer.
    table[:, own:] /= max(math.sqrt(sum(column.var() for column in varied)), 1)
    return table, np.concatenate([np.zeros(own), table[:, own:].mean(axis=0)])


Axis = Range | Ladder | OneHot


def axis_for(parameter: Parameter, column: int, *, is_fidelity: bool = False) -> Axis:
    if isinstance(parameter, CategoricalParameter):
        return (Described if parameter.descriptors else OneHot)(parameter, column)
    if isinstance(parameter, OrdinalParameter):
        return Ladder(parameter, column)
    return Range(parameter, column, is_fidelity=is_fidelity)
