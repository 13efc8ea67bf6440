"""The trial table's filter: conditions joined by `and` and `or`, and why they match nothing."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from nextpoint.errors import Invalid
from nextpoint.spec.base import ABSENT, Absent, Value
from nextpoint.spec.charts import Record
from nextpoint.spec.parameters import is_number, shown

Column = Callable[[Record], Value | Absent]
Test = Callable[[Record], bool]

_OPERATORS = {
    "<=": operator.le,
    "≤": operator.le,
    ">=": operator.ge,
    "≥": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_SIGN = "|".join(_OPERATORS)
_OR = r"\s+or\s+|\s*\|\|\s*"
_AND = r",?\s+and\s+|\s*&&\s*|\s+&\s+|\s*,(?:\s+|$)"
# Quotes and a list's brackets keep their commas and words.
_VALUE = r"""\"[^"]*"|'[^']*'|\[[^=<>]*\]|.*?"""
MOST_NAMED = 12


class Condition(NamedTuple):
    text: str
    holds: Test
    name: str | None = None


class Filter:
    """`and` binds more tightly than `or`. `marks` are the words that stand alone, such as `infeasible`."""

    def __init__(self, text: str, columns: Mapping[str, Column], marks: Mapping[str, Test]) -> None:
        self._columns, self._marks = columns, marks
        # Names may hold anything, signs and commas too, so they are looked for as they are.
        names = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
        term = re.compile(
            rf"(?P<term>(?P<negated>not\s+)?(?:(?P<name>{names})\s*(?P<sign>{_SIGN})\s*)?(?P<value>{_VALUE}))"
            rf"(?:(?P<or>{_OR})|{_AND}|,(?=(?:not\s+)?(?:{names})\s*(?:{_SIGN}))|\Z)",
            re.IGNORECASE | re.DOTALL,
        )
        self._alternatives: list[list[Condition]] = [[]]
        for found in term.finditer(text.strip()):
            if found["term"]:
                self._alternatives[-1].append(self._condition(found))
            if found["or"]:
                self._alternatives.append([])

    def matching(self, records: Sequence[Record]) -> list[Record]:
        kept: set[int] = set()
        for conditions in self._alternatives:
            rows = records
            for condition in conditions:
                rows = list(filter(condition.holds, rows))
            kept.update(record.id for record in rows)
        return [record for record in records if record.id in kept]

    def why_none(self, records: Sequence[Record]) -> str:
        conditions = [condition for conditions in self._alternatives for condition in conditions]
        barren = [each for each in conditions if not any(map(each.holds, records))]
        reasons = [f"No trial matches “{each.text}”{self._extent(each, records)}." for each in barren[:3]]
        return " ".join(reasons) or "Each condition matches some trials, but no trial matches them all."

    def _extent(self, condition: Condition, records: Sequence[Record]) -> str:
        if condition.name is None:
            return ""
        values = [value for value in map(self._columns[condition.name], records) if value is not ABSENT]
        if not values:
            return f": none has a value for {condition.name}"
        if len(numbers := [value for value in values if is_number(value)]) == len(values):
            return f": {condition.name} runs from {min(numbers):.10g} to {max(numbers):.10g}"
        return f": {condition.name} is {_some(list(dict.fromkeys(map(_spelled, values))), 'or')}"

    def _condition(self, found: re.Match[str]) -> Condition:
        name = found["name"]
        if name is None:
            test = self._search(found["value"])
        else:
            if name not in self._columns:
                name = min(self._columns, key=lambda each: each.casefold() != found["name"].casefold())
            test = self._comparison(name, found["sign"], found["value"])
        return Condition(found["term"], (lambda record: not test(record)) if found["negated"] else test, name)

    def _search(self, text: str) -> Test:
        if text[:1] not in "\"'" and (sign := re.search(_SIGN, text)):
            raise Invalid(self._unknown(text[: sign.start()].strip()))
        wanted = _comparable(text.strip("\"'"))
        if wanted in self._marks:
            return self._marks[wanted]
        return lambda record: wanted == str(record.id) or any(wanted in _comparable(each) for each in _words(record))

    def _unknown(self, name: str) -> str:
        if name.startswith("("):
            return "Leave out the brackets: “and” comes before “or”, as in a > 1 and b > 1 or c > 1."
        if _number(name) is not None:
            return "Put the name first, and write a range as two conditions: x > 1 and x < 2."
        prefixes = ("parameters.", "values.", "trial.")
        names = [each for each in self._columns if not each.startswith(prefixes)]
        return f"There is no column “{name}”. There are {_some(names, 'and')}."

    def _comparison(self, name: str, sign: str, text: str) -> Test:
        column, compare = self._columns[name], _OPERATORS[sign]
        wanted = _comparable(text.strip("\"'"))
        number, is_equality = _number(wanted), compare in (operator.eq, operator.ne)
        if number is None and not is_equality:
            if re.fullmatch(r"[-+]?\d+,\d+", wanted):
                raise Invalid("Use a point for decimals. A comma and a space separate conditions.")
            raise Invalid(f"{name} {sign} needs a number, such as 0.01 or 1e-3.")
        # The table shows these words beside the state.
        if name in ("state", "trial.state") and wanted in self._marks:
            return lambda record: compare(self._marks[wanted](record), True)

        def test(record: Record) -> bool:
            value = column(record)
            if number is not None and is_number(value):
                return compare(value, number)
            return value is not ABSENT and is_equality and compare(_comparable(value), wanted)

        return test


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _some(names: list[str], joint: str) -> str:
    *first, last = names if len(names) <= MOST_NAMED else [*names[:MOST_NAMED], "others"]
    return f"{', '.join(first)} {joint} {last}" if first else last


def _words(record: Record) -> list[Value]:
    choices = [value for value in record.parameters.values() if not is_number(value)]
    return [record.state, record.source, record.worker or "", *choices]


def _spelled(value: Value) -> str:
    return value if isinstance(value, str) else shown(value)


def _comparable(value: Value) -> str:
    """Without case, or the spaces after a list's commas."""
    return _spelled(value).casefold().replace(", ", ",")
