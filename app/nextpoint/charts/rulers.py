"""Axes in the user's units. Choices stand at whole positions, so that every axis is numeric."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import altair as alt

from nextpoint.charts.text import literal, plain, short
from nextpoint.spec.base import ABSENT, Absent, Value
from nextpoint.spec.parameters import ChoiceParameter, Parameter, is_number

# Under `auto`, positive values get a logarithmic axis when they span this factor and most lie in this lowest share.
LOG_FROM_RATIO, CROWDED = 8, 0.2
# Keeps the width of any range, and its margins, inside a float.
HUGE = 4e307
NUMBER_LABEL = (
    "datum.value && (abs(datum.value) < 1e-3 || abs(datum.value) >= 1e6)"
    " ? format(datum.value, '.9~e') : format(datum.value, ',.12~r')"
)


@dataclass(frozen=True)
class Ruler:
    title: str
    low: float
    high: float
    log: bool = False
    whole: bool = False
    labels: Sequence[str] = ()
    """For choices: the name of each whole position."""
    index_of: Callable[[Value], int | None] | None = None

    @classmethod
    def of_choices(cls, title: str, labels: Iterable[Value]) -> "Ruler":
        names = [short(label, spread=None) for label in labels]
        return cls(title, -0.5, len(names) - 0.5, whole=True, labels=names)

    @classmethod
    def of_parameter(cls, parameter: Parameter) -> "Ruler":
        if isinstance(parameter, ChoiceParameter):
            return replace(cls.of_choices(parameter.name, parameter.values), index_of=parameter.index_of)
        low, high = parameter.bounds
        return cls(parameter.name, low, high, parameter.log, parameter.type == "int")._opened()

    @classmethod
    def of_values(cls, title: str, values: Iterable[float], scale: str = "linear", *, whole: bool = False) -> "Ruler":
        """`scale` is `linear`, `log` or `auto`. Values that are not all positive are always linear."""
        bounded = [min(max(value, -HUGE), HUGE) for value in values]
        low, high = min(bounded), max(bounded)
        crowded = high >= LOG_FROM_RATIO * low and median(bounded) - low < CROWDED * (high - low)
        log = low > 0 and (scale == "log" or (scale == "auto" and crowded))
        return cls(title, low, high, log, whole)._opened()

    def _opened(self) -> "Ruler":
        if self.high - self.low > 1e-12 * abs(self.low):
            return self
        margin = 1 if self.whole and not self.log else abs(self.low) / 10 or 1
        return replace(self, low=self.low - margin, high=self.high + margin)

    def padded(self, share: float = 0.04) -> "Ruler":
        return self if self.labels else replace(self, low=self.at(-share), high=self.at(1 + share))

    def position(self, value: Value | Absent) -> float | None:
        """None for a value that is missing or off the ruler."""
        if value is ABSENT:
            return None
        if self.index_of:
            return self.index_of(value)
        return float(value) if is_number(value) and self.low <= float(value) <= self.high else None

    def clamped(self, value: float) -> float:
        return min(max(value, self.low), self.high)

    def share(self, position: float) -> float:
        """How far along the ruler a position lies, from 0 to 1."""
        low, high, position = map(math.log if self.log else float, (self.low, self.high, position))
        return (position - low) / (high - low)

    def at(self, share: float) -> float:
        if self.log:
            power = (1 - share) * math.log(self.low) + share * math.log(self.high)
            return math.exp(min(max(power, -744), 709))
        return self.low + share * (self.high - self.low)

    def ticks(self, most: int) -> list[float]:
        """Round positions, no more than about `most`."""
        if self.labels:
            return list(range(0, len(self.labels), math.ceil(len(self.labels) / most)))
        if self.log and self.high >= 4 * self.low:
            return self._log_ticks(most)
        rough = max((self.high - self.low) / most, 1 if self.whole else 1e-300)
        power = math.floor(math.log10(rough))
        digit = next(digit for digit in (1, 2, 5, 10) if digit * 10.0**power >= rough * 0.9)
        step = digit * 10.0**power
        steps = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        return [float(f"{index * digit}e{power}") for index in steps]

    def _log_ticks(self, most: int) -> list[float]:
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        for digits in ((1, 2, 5), (1, 3), (1,)):
            round_values = (float(f"{digit}e{power}") for power in powers for digit in digits)
            ticks = [tick for tick in round_values if self.low <= tick <= self.high]
            if len(ticks) <= most + 1:
                break
        return ticks[:: math.ceil(len(ticks) / (most + 1)) or 1]

    def label(self, position: float) -> str:
        return self.labels[round(position)] if self.labels else self.number(position)

    def number(self, position: float) -> str:
        """With as many digits as tell places on this ruler apart."""
        return plain(position, self.high - self.low)

    def scale(self, **options: Any) -> alt.Scale:
        kind: dict[str, Any] = {"type": "log"} if self.log else {"zero": False}
        return alt.Scale(domain=[self.low, self.high], nice=False, **kind, **options)

    def x(self, field: str, pixels: float, **axis: Any) -> alt.X:
        # Slanted labels let every choice keep its name.
        crowded = self.labels and sum(7 * len(label) + 12 for label in self.labels) > pixels
        slant = {"labelAngle": -35} if crowded else {}
        most = pixels / (16 if self.labels else 58)
        return alt.X(field, type="quantitative", scale=self.scale(), axis=self._axis(most, slant | axis))

    def y(self, field: str, pixels: float, *, reverse: bool = False, **axis: Any) -> alt.Y:
        most = pixels / (13 if self.labels else 38)
        return alt.Y(field, type="quantitative", scale=self.scale(reverse=reverse), axis=self._axis(most, axis))

    def _axis(self, most: float, options: dict[str, Any]) -> alt.Axis:
        ticks, labels = self.ticks(max(round(most), 3)), NUMBER_LABEL
        if self.labels:  # Only the ticks' own, since a library has 100,000.
            names = [literal(self.label(tick)) for tick in ticks]
            # JSON's strings are also Vega's, so a label cannot leave its quotes.
            labels = f"{json.dumps(names)}[indexof({ticks}, datum.value)]"
        usual: dict[str, Any] = {
            "title": literal(short(self.title, 48)),
            "labelExpr": labels,
            "values": ticks,
            "grid": not self.labels,
        }
        options = usual | {"labelOverlap": not self.labels, "labelFlush": False, "labelPadding": 4} | options
        return alt.Axis(**options)
