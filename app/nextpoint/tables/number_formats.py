"""Whether a spreadsheet's number format shows a number as a percentage (ECMA-376 part 1, 18.8.31)."""

import operator
import re
from functools import lru_cache
from typing import NamedTuple

# Quoted text, a character after \, _ or *, and a bracket are one token each, so a % or ; in them is not acted on.
_TOKEN = re.compile(r'"[^"]*"?|[\\_*].|\[[^\]]*\]|General|.', re.DOTALL | re.IGNORECASE)
_CONDITION = re.compile(r"\[\s*(<=|>=|<>|<|>|=)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*\]")
_COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "<>": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_DIGITS = {"0", "#", "?", "general"}


class _Section(NamedTuple):
    condition: tuple[str, float] | None
    has_digits: bool
    is_percentage: bool


def shows_percentage(number_format: str, number: float) -> bool:
    if "%" not in number_format:
        return False
    sections = _sections(number_format)
    applying = [each for each in sections if not each.condition or _holds(each.condition, number)][:1]
    # A number that is hidden, or shown as "<1%", is in the units of those that are shown.
    return bool(applying) and next((each.is_percentage for each in applying + sections if each.has_digits), False)


def _holds(condition: tuple[str, float], number: float) -> bool:
    return bool(_COMPARE[condition[0]](number, condition[1]))


@lru_cache(maxsize=256)
def _sections(number_format: str) -> list[_Section]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token.lower())
    parts = [tokens for tokens in parts[:3] if "@" not in tokens]
    # Unless they say otherwise, the sections are for positive numbers, negative ones and the rest.
    usual = {2: [(">=", 0.0)], 3: [(">", 0.0), ("<", 0.0)]}.get(len(parts), [])
    sections = []
    for place, tokens in enumerate(parts):
        stated = [(found[1], float(found[2])) for found in map(_CONDITION.fullmatch, tokens) if found]
        condition = next(iter(stated + usual[place:]), None)
        sections.append(_Section(condition, not _DIGITS.isdisjoint(tokens), "%" in tokens))
    return sections
