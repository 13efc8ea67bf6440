"""Whether a row says what a trial holds, given that people and spreadsheets round numbers."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from nextpoint.spec.base import ABSENT, Absent, Point, Value
from nextpoint.spec.definition import Definition
from nextpoint.spec.mixtures import last_digit
from nextpoint.spec.parameters import FloatParameter, Parameter, identity, is_number, shown
from nextpoint.spec.sheets import Row
from nextpoint.store.tables import TrialRow

# A spreadsheet saves numbers as it shows them: with six digits or more, or as 1.23E-05.
DIGITS_SHOWN, DIGITS_SHOWN_AT_LEAST = 6, 3
# A setting that was rounded further than this share of its range could as well be another trial's.
NEAR = 0.01


class Content(NamedTuple):
    """The result that a row gives, or that a trial holds or held before a correction."""

    state: str
    point: Point
    required: dict[str, float]
    """The objectives."""
    optional: dict[tuple[str, str], float]
    """Other metrics, standard errors and the cost."""
    censored: Mapping[str, str]
    unmeasured: Collection[str]

    @classmethod
    def of(cls, definition: Definition, fields: Mapping[str, Any]) -> "Content":
        told = fields["values"] or {}
        values = {name: value for name, value in told.items() if value is not None}
        unmeasured = fields.get("unmeasured") or told.keys() - values.keys()
        required = {each.name: values.pop(each.name) for each in definition.objectives if each.name in values}
        optional = {("values", name): value for name, value in values.items()}
        optional |= {("sem", name): error for name, error in (fields["sem"] or {}).items()}
        optional |= {} if fields["cost"] is None else {("trial", "cost"): fields["cost"]}
        return cls(fields["state"], fields["parameters"], required, optional, fields.get("censored") or {}, unmeasured)

    @property
    def values(self) -> dict[str, float]:
        return self.required | {name: value for (group, name), value in self.optional.items() if group == "values"}

    def repeats(self, other: "Content") -> bool:
        """Whether the two could be one result, saved at different times."""
        shared = self.optional.keys() & other.optional.keys()
        return (
            (self.state, self.point.keys(), self.required.keys())
            == (other.state, other.point.keys(), other.required.keys())
            and all(_agree(value, other.required[name]) for name, value in self.required.items())
            and all(_agree(value, other.point[name]) for name, value in self.point.items())
            and all(_agree(self.optional[name], other.optional[name]) for name in shared)
            and self._has_sides_of(other)
        )

    def continues(self, other: "Content", replicates: Mapping[str, list[str]]) -> bool:
        """Whether the two could be one result, of which one has outcomes or `replicates` that the other lacks."""
        if not (self.state == other.state == "completed" and self.point.keys() == other.point.keys()):
            return False
        mine, theirs = self.values, other.values
        counted = {*self.unmeasured, *other.unmeasured}
        for metric, names in replicates.items():
            if not theirs.keys().isdisjoint(names):  # Its mean moves with each new replicate.
                counted.update(names)
                mine.pop(metric, None)
        return (
            any((name in mine) != (name in theirs) for name in counted)
            and all(_agree(mine[name], theirs[name]) for name in mine.keys() & theirs.keys())
            and all(_agree(value, other.point[name]) for name, value in self.point.items())
            and self._has_sides_of(other, replicates)
        )

    def _has_sides_of(self, other: "Content", apart_from: Collection[str] = ()) -> bool:
        if not (self.censored or other.censored):
            return True
        shared = (self.values.keys() & other.values.keys()).difference(apart_from)
        return all(self.censored.get(name) == other.censored.get(name) for name in shared)


def has_settings_of(definition: Definition, row: Row, trial: TrialRow) -> bool:
    """Whether each setting that the row gives is the trial's, as it was run or as it was suggested."""
    cells = (row.told.parameters or {}).items()
    return any(
        all(_is_setting(definition.by_name.get(name), cell, point.get(name, ABSENT)) for name, cell in cells)
        for point in (trial.parameters, trial.suggested_parameters)
        if point is not None
    )


def changed(cells: Mapping[str, Value] | None, stored: Mapping[str, Value] | None, digits: int = DIGITS_SHOWN) -> Point:
    """The cells that are not the stored value, nor that value rounded to `digits` or more."""
    held = stored or {}
    return {name: cell for name, cell in (cells or {}).items() if not _shows(cell, held.get(name, ABSENT), digits)}


def _shows(cell: Value, held: Value | Absent, digits: int = DIGITS_SHOWN) -> bool:
    if isinstance(held, float) and is_number(cell):
        is_near = math.isclose(cell, held, rel_tol=10.0 ** (1 - digits))
        return is_near and any(float(f"{held:.{kept}g}") == cell for kept in range(17, digits - 1, -1))
    # A choice that has since been removed is read as text.
    return held is not ABSENT and (identity(cell) == identity(held) or cell == shown(held))


def _agree(one: Value, other: Value) -> bool:
    return _shows(one, other) or _shows(other, one)


def _is_setting(parameter: Parameter | None, cell: Value, held: Value | Absent) -> bool:
    if isinstance(parameter, FloatParameter) and is_number(cell) and is_number(held):
        low, high = parameter.bounds
        span = held * math.log(high / low) if parameter.log else high - low
        if abs(cell - held) <= min(last_digit(cell) / 2, NEAR * span):
            return True
    return held is not ABSENT and _agree(cell, held)
