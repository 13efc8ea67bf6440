"""The parameters that would have given a table's settings: their kinds, their ranges, and when each is active."""

import ast
import contextlib
import math
from collections.abc import Hashable
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from nextpoint.spec import limits
from nextpoint.spec.base import ABSENT, Absent, Value, ValueInput
from nextpoint.spec.parameters import identity, is_number
from nextpoint.tables import Column, Table, cells, fold, plain_label

Cells = list[Value | Absent]

# A count of layers may decide which settings are active; a seed from 0 to 10,000 does not.
MOST_PARENT_VALUES = 64
# A narrower range looks much the same on either scale.
LOG_RATIO = 30
# How far the parts of a mixture may be from their total, as a share of it.
MIXTURE_ERROR = 0.005

_WORDS: dict[str, Value] = {"true": True, "false": False, "none": None}
_VALUE: TypeAdapter[Value] = TypeAdapter(ValueInput)


def read(table: Table, column: Column, *, may_be_mixed: bool) -> Cells:
    """A tool may have "scale" among numbers. In a person's table that is a slip, which the import names."""
    wrong = table.not_numbers(column)
    if wrong.any() and (may_be_mixed or not table.holds_numbers(column)):
        distinct, codes = table.distinct(column)
        values = list(map(_choice, distinct))
        return [ABSENT if code < 0 else values[code] for code in codes.tolist()]
    numbers = table.numbers(column.where(~wrong)).tolist()
    # pandas writes whole numbers with a decimal point only in a column of floats, or in one with blanks.
    is_float = pa.types.is_floating(column.values.type) or not set(".,").isdisjoint("".join(table.distinct(column)[0]))
    given = [number for number in numbers if number == number]
    is_whole = all(number.is_integer() and abs(number) <= limits.INTEGER for number in given)
    kind = int if is_whole and not (is_float and len(given) == len(numbers)) else float
    return [kind(number) if number == number else ABSENT for number in numbers]


def _choice(text: str) -> Value:
    """What Python printed as this text. "007" is no number's spelling, and stays text."""
    if fold(text) in _WORDS:
        return _WORDS[fold(text)]
    if len(text) <= limits.LABEL:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = _as_lists(ast.literal_eval(text)) if text[0] in "([" else float(text)
            if isinstance(value, list):
                return _VALUE.validate_python(value)
            if is_number(value) and cells.as_text(value) == plain_label(text):
                return _VALUE.validate_python(int(value) if float(value).is_integer() else value)
    return text


def _as_lists(value: Any) -> Any:
    return list(map(_as_lists, value)) if isinstance(value, tuple | list) else value


def distinct(column: Cells) -> list[Value]:
    return list({identity(cell): cell for cell in column if cell is not ABSENT}.values())


def lookalikes(column: Cells) -> list[str]:
    """Choices that differ only in case or punctuation. They are not merged, since Co is not CO."""
    groups: dict[str, list[str]] = {}
    for value in distinct(column):
        if isinstance(value, str):
            groups.setdefault(fold(value).rstrip(".,;"), []).append(value)
    return [value for group in groups.values() if len(group) > 1 for value in group]


def parameter(name: str, column: Cells) -> dict[str, Any]:
    values = distinct(column)
    numbers = sorted(value for value in values if is_number(value))
    if len(numbers) < len(values):
        return {"name": name, "type": "categorical", "values": [v for v in values if not is_number(v)] + numbers}
    low, high = numbers[0], numbers[-1]
    is_log = _looks_logarithmic(numbers)
    if not all(isinstance(number, int) for number in numbers):
        low, high = _rounded_outward(low, high, is_log)
        return {"name": name, "type": "float", "low": low, "high": high} | ({"log": True} if is_log else {})
    if low > 0 and high >= 16 and all(int(number).bit_count() == 1 for number in numbers):
        return {"name": name, "type": "ordinal", "values": numbers}
    return {"name": name, "type": "int", "low": low, "high": high} | ({"log": True} if is_log else {})


def _looks_logarithmic(ordered: list[float]) -> bool:
    """Whether the values lie more evenly on a log scale than on a linear one."""
    if ordered[0] <= 0 or ordered[-1] < LOG_RATIO * ordered[0]:
        return False

    def unevenness(values: np.ndarray) -> float:
        return float(np.abs((values - values[0]) / np.ptp(values) - np.linspace(0, 1, len(values))).mean())

    values = np.array(ordered, float)
    return len(values) == 2 or unevenness(np.log(values)) < unevenness(values)


def _rounded_outward(low: float, high: float, is_log: bool) -> tuple[float, float]:
    """To the second digit of the range, or on a log scale to the first of each bound."""
    if low == high:
        return low, high
    ends = Decimal(repr(low)), Decimal(repr(high))
    places = [end.adjusted() if is_log else (ends[1] - ends[0]).adjusted() - 1 for end in ends]
    rounded = [
        float(end.scaleb(-place).to_integral_value(way).scaleb(place))
        for end, place, way in zip(ends, places, (ROUND_FLOOR, ROUND_CEILING), strict=True)
    ]
    return rounded[0], rounded[1]


def condition(child: Cells, candidates: dict[str, Cells], is_whole: list[bool]) -> dict[str, list[Value]] | None:
    """The `when` that explains the child's blanks in the rows that ran to their end, if there is one."""
    present = [index for index, cell in enumerate(child) if cell is not ABSENT]
    absent = [index for index, cell in enumerate(child) if cell is ABSENT and is_whole[index]]
    explanations = []
    for name, parent in candidates.items():
        values = distinct(parent)
        # A parent is set in more rows than its child, so no circle forms. One with many values explains by chance.
        is_wider = len(parent) - parent.count(ABSENT) > len(present)
        if not is_wider or len(values) > min(MOST_PARENT_VALUES, len(parent) / 2) or _is_continuous(values):
            continue
        on, off = ({_key(parent[index]) for index in rows} for rows in (present, absent))
        if ABSENT not in on and on.isdisjoint(off) and off != {ABSENT}:
            explanations.append((len(values), {name: [value for value in values if _key(value) in on]}))
    return min(explanations, key=lambda each: each[0])[1] if explanations else None


def _is_continuous(values: list[Value]) -> bool:
    return all(map(is_number, values)) and any(isinstance(value, float) for value in values)


def _key(cell: Value | Absent) -> Hashable:
    return cell if cell is ABSENT else identity(cell)


def mixture(columns: dict[str, Cells]) -> tuple[list[str], float] | None:
    """Neighbouring columns that sum to 1 or 100 in every row, and that total."""
    names = [name for name, column in columns.items() if all(is_number(cell) and cell >= 0 for cell in column)]
    if not names:
        return None
    sums = np.cumsum(np.array([[0] * len(columns[names[0]]), *(columns[name] for name in names)], float), axis=0)
    for count in range(len(names), 1, -1):
        for start in range(len(names) - count + 1):
            totals = sums[start + count] - sums[start]
            for total in 1.0, 100.0:
                if math.isclose(totals[0], total, rel_tol=MIXTURE_ERROR) and np.allclose(totals, total, MIXTURE_ERROR):
                    return names[start : start + count], total
    return None
