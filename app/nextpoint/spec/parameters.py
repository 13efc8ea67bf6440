"""The kinds of parameter, and which values each allows."""

import hashlib
import json
from array import array
from collections.abc import Hashable, Iterator
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeGuard, cast

from pydantic import Field, PlainSerializer, WrapValidator, model_validator
from pydantic_core import to_json

from nextpoint.spec import limits
from nextpoint.spec.base import ABSENT, Bound, Flag, Input, Integer, Label, Positive, Value, ValueInput

# A normal prior has under 1e-6 of its mass beyond this many standard deviations.
PRIOR_REACH = 5
# The share of a step, or of a bound, by which a told value may miss it: 0.1 + 0.2 is 0.3.
ROUNDING = 1e-9

Choices = Annotated[list[ValueInput], Field(min_length=1, max_length=limits.CHOICES)]
# A library's numbers are held in arrays, which take a quarter of a list's memory and go to another process at once.
Numbers = Annotated[
    list[Bound],
    Field(fail_fast=True),
    WrapValidator(lambda numbers, validate: numbers if isinstance(numbers, array) else array("d", validate(numbers))),
    PlainSerializer(lambda numbers: list(numbers), return_type=list[float]),
]
Descriptors = Annotated[dict[Label, Numbers], Field(max_length=limits.DESCRIPTORS)]


def identity(value: Value) -> Hashable:
    """A key under which 1 equals 1.0 but not true, in a list too."""
    return isinstance(value, bool), tuple(map(identity, value)) if isinstance(value, list) else value


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def shown(value: object) -> str:
    """A value as the user would write it in JSON."""
    return json.dumps(value, ensure_ascii=False)


def prior_advice(name: object) -> str:
    """Both ways out at once, so that following one error about `prior` never leads to another."""
    return (
        f"`prior` is the density that an integral averages over. To optimise {name!r}, remove `prior`: a number "
        "takes low and high, and log for a logarithmic scale. To integrate, set `integral`, and give a float "
        '"prior": {"kind": "normal", "mean": 0, "std": 1} without low, high, log or step'
    )


class BaseParameter(Input):
    name: Label
    when: Annotated[dict[Label, Choices], Field(min_length=1, max_length=limits.PARAMETERS)] | None = None
    """Active only while each named parameter has one of the listed values."""
    guess: ValueInput = Field(default_factory=lambda: cast(Value, ABSENT), exclude_if=lambda guess: guess is ABSENT)
    """Where you expect the best value. The first trial is at the guesses, and their pull fades with the results."""
    confidence: Literal["low", "medium", "high"] | None = Field(None, exclude_if=lambda given: given is None)
    """In the guess. Left out, it is `medium`."""

    @property
    def has_guess(self) -> bool:
        return self.guess is not ABSENT

    def _check_guess(self: Any) -> None:
        """Each kind calls it once its own range is known to be sound."""
        if self.guess is None and not self.allows(None):
            self.guess = ABSENT
        if self.confidence and not self.has_guess:
            raise ValueError(f"confidence needs a guess for {self.name!r}")
        if self.has_guess:
            self.guess = self.canonical(self.guess) if is_number(self.guess) else self.guess
            if not self.allows(self.guess):
                raise ValueError(
                    f"the guess {shown(self.guess)} is no value of {self.name!r}: it takes {self.describe()}"
                )

    @model_validator(mode="before")
    @classmethod
    def _check_prior(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and (prior := fields.get("prior")) is not None:
            normal = isinstance(prior, NormalPrior) or (
                isinstance(prior, dict) and prior.get("kind", "normal") == "normal"
            )
            ranged = fields.get("log") or any(fields.get(name) is not None for name in ("low", "high", "step"))
            if ranged or not normal or "prior" not in cls.model_fields:
                raise ValueError(prior_advice(fields.get("name")))
        return fields


class NormalPrior(Input):
    kind: Literal["normal"] = "normal"
    mean: Bound = 0.0
    std: Annotated[Bound, Field(gt=0)] = 1.0


def _check_range(name: str, low: float, high: float, log: bool) -> None:
    if low > high:
        raise ValueError(f"low ({low:g}) is above high ({high:g}) for {name!r}")
    if log and low <= 0:
        raise ValueError(f"log needs low above 0, but low is {low:g} for {name!r}")


def as_number(value: Value) -> float:
    if not is_number(value):
        raise ValueError(f"must be a number, not {shown(value)}")
    return value


class FloatParameter(BaseParameter):
    type: Literal["float"]
    low: Bound | None = None
    high: Bound | None = None
    log: Flag = False
    step: Annotated[Bound, Field(gt=0)] | None = None
    """Allows only low, low + step, ... up to high."""
    prior: NormalPrior | None = None
    """In an integral, takes the place of low and high."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.prior:
            self._check_guess()
            return self
        if self.low is None or self.high is None:
            raise ValueError(f"low and high are both needed for {self.name!r}")
        _check_range(self.name, self.low, self.high, self.log)
        if self.step and self.step < max(abs(self.low), abs(self.high)) * 1e-12:
            raise ValueError(f"step is too small to tell values of {self.name!r} apart; leave it out")
        self._check_guess()
        return self

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The range that is searched."""
        if self.prior:
            reach = PRIOR_REACH * self.prior.std
            return self.prior.mean - reach, self.prior.mean + reach
        assert self.low is not None and self.high is not None
        return self.low, self.high

    @cached_property
    def _grid(self) -> tuple[Fraction, Fraction]:
        # The decimals as typed, so that three steps of 0.1 make 0.3.
        return Fraction(repr(self.bounds[0])), Fraction(repr(self.step or 0))

    @cached_property
    def size(self) -> int | None:
        """How many values there are; None when continuous."""
        low, high = self.bounds
        if not self.step:
            return 1 if low == high else None
        start, step = self._grid
        return int((Fraction(repr(high)) - start) / step + Fraction(ROUNDING)) + 1

    def value_at(self, index: int) -> float:
        start, step = self._grid
        return min(float(start + index * step), self.bounds[1])

    def canonical(self, value: Value) -> float:
        """The value as it is stored, inside the space or not. Raises ValueError for the wrong type."""
        number = float(as_number(value)) + 0.0
        if self.step:
            nearest = self._nearest_step(number)
            return nearest if abs(nearest - number) <= ROUNDING * self.step else number
        nearest = min(max(number, self.bounds[0]), self.bounds[1])
        return nearest if abs(nearest - number) <= ROUNDING * abs(nearest) else number

    def _nearest_step(self, number: float) -> float:
        assert self.step and self.size
        index = min(max((number - self.bounds[0]) / self.step, 0), self.size - 1)
        return self.value_at(round(index))

    def allows(self, value: Value) -> bool:
        if not is_number(value):
            return False
        if self.step:
            return self._nearest_step(value) == value
        return bool(self.prior) or self.bounds[0] <= value <= self.bounds[1]

    def describe(self) -> str:
        return f"{self.bounds[0]} to {self.bounds[1]}" + (f" in steps of {self.step}" if self.step else "")


class IntParameter(BaseParameter):
    type: Literal["int"]
    low: Integer
    high: Integer
    log: Flag = False
    step: Positive = 1
    """Allows only low, low + step, ... up to high."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_range(self.name, self.low, self.high, self.log)
        self._check_guess()
        return self

    @property
    def bounds(self) -> tuple[int, int]:
        return self.low, self.high

    @property
    def size(self) -> int:
        return (self.high - self.low) // self.step + 1

    def value_at(self, index: int) -> int:
        return self.low + index * self.step

    def canonical(self, value: Value) -> int:
        number = as_number(value)
        if number != int(number):
            raise ValueError(f"must be a whole number, not {number}")
        return int(number)

    def allows(self, value: Value) -> bool:
        if not is_number(value):
            return False
        return self.low <= value <= self.high and (value - self.low) % self.step == 0

    def describe(self) -> str:
        return f"{self.low} to {self.high}" + (f" in steps of {self.step}" if self.step > 1 else "")


class ChoiceParameter(BaseParameter):
    values: Choices

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self._positions) < len(self.values):
            raise ValueError(f"values holds a duplicate for {self.name!r}")
        self._check_guess()
        return self

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {identity(value): index for index, value in enumerate(self.values)}

    @property
    def size(self) -> int:
        return len(self.values)

    def value_at(self, index: int) -> Value:
        return self.values[index]

    def index_of(self, value: Value) -> int | None:
        return self._positions.get(identity(value))

    def canonical(self, value: Value) -> Value:
        index = self.index_of(value)
        return value if index is None else self.values[index]

    def allows(self, value: Value) -> bool:
        return self.index_of(value) is not None

    def describe(self) -> str:
        return ", ".join(map(shown, self.values[:12])) + (", ..." if len(self.values) > 12 else "")


class OrdinalParameter(ChoiceParameter):
    """Choices in order: neighbours are expected to behave alike."""

    type: Literal["ordinal"]


class CategoricalParameter(ChoiceParameter):
    """Choices in no order."""

    type: Literal["categorical"]
    values: Annotated[list[ValueInput], Field(min_length=1, max_length=limits.LIBRARY, fail_fast=True)]
    """Over 1,000 make a library. It needs `descriptors`, which replies then leave out."""
    descriptors: Descriptors | None = Field(None, exclude_if=lambda given: given is None)
    """For each property, one number for each value, in their order. Values with like properties should behave alike."""

    @model_validator(mode="after")
    def _check_descriptors(self) -> Self:
        for name, numbers in (self.descriptors or {}).items():
            if len(numbers) != self.size:
                counts = f"{len(numbers)} numbers for {self.size} values"
                raise ValueError(f"the descriptor {name!r} of {self.name!r} has {counts}; give one for each, in order")
        return self

    def packed(self) -> Iterator[bytes]:
        """The values and descriptors, in pieces."""
        yield to_json([self.values, list(self.descriptors or ())]) + b"\n"
        yield from (array("d", numbers).tobytes() for numbers in (self.descriptors or {}).values())

    @cached_property
    def digest(self) -> str:
        """Equal for the same values and descriptors."""
        digest = hashlib.sha256()
        for piece in self.packed():
            digest.update(piece)
        return digest.hexdigest()

    def __getstate__(self) -> dict[Any, Any]:
        # A library's index takes longer to send than to rebuild.
        state = super().__getstate__()
        return state | {"__dict__": {name: value for name, value in vars(self).items() if name != "_positions"}}


Parameter = Annotated[
    FloatParameter | IntParameter | OrdinalParameter | CategoricalParameter, Field(discriminator="type")
]


def is_numeric(parameter: Parameter) -> bool:
    """Whether every value is a number on a scale, so that sums and order make sense."""
    if isinstance(parameter, ChoiceParameter):
        return parameter.type == "ordinal" and all(map(is_number, parameter.values))
    return True
