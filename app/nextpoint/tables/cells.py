"""Cells as numbers and as text, a column at a time."""

import contextlib
import datetime
import json
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextpoint.spec.predictions.files import DecimalMark

Percent = Literal["as_written", "fraction"]
"""Whether `85%` is 85, as in a laboratory's sheet, or 0.85, as among probabilities."""

MISSING_WORDS = ("nan", "na", "n/a", "#n/a", "<na>", "null")

_MARKS: dict[DecimalMark, str] = {"point": ".", "comma": ","}
_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


class Parsed(NamedTuple):
    values: np.ndarray
    """NaN where a cell is blank or cannot be read."""
    unreadable: np.ndarray
    ambiguous: np.ndarray
    """Cells such as `1,234`, which two conventions read differently."""


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType)


def as_text(value: Any) -> str | None:
    """A typed cell as a person would write it. None where it is blank."""
    if value is None or value != value:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return json.dumps(value, default=as_text) if isinstance(value, list) else str(value)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def marks_in_use(columns: Iterable[pa.Array]) -> set[DecimalMark]:
    """The decimal marks that some cell can only be read with."""
    sample = pa.chunked_array([column[:1000].cast(pa.string()) for column in columns], pa.string())
    return {
        name
        for name, mark in _MARKS.items()
        if (
            matches(sample, rf"^[+-]?[\d.,]*\d[{mark}]\d+([eE][+-]?\d+)?\s*%?$")
            & ~matches(sample, rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+\s*%?$")
        ).any()
    }


def parse_numbers(text: pa.Array, percent: Percent, decimal: DecimalMark | None, doubtful: set[DecimalMark]) -> Parsed:
    """Read text as numbers. Without a stated `decimal`, `1,234` is ambiguous if its mark is `doubtful`."""
    nowhere = np.zeros(len(text), bool)
    if decimal != "comma" and "point" not in doubtful:
        with contextlib.suppress(pa.ArrowInvalid):
            return Parsed(text.cast(pa.float64()).to_numpy(zero_copy_only=False), nowhere, nowhere)

    text = pc.utf8_trim(pc.utf8_normalize(text, "NFKC"), " \t\0")
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    blank = np.asarray(text.is_null()) | np.asarray(pc.is_in(pc.ascii_lower(text), pa.array(MISSING_WORDS)))
    ambiguous = nowhere
    for name, mark in _MARKS.items():
        if name in doubtful:
            ambiguous = ambiguous | matches(text, rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}\s*%?$")
    text = _without_grouping(text, decimal)
    if decimal != "point":
        text = pc.replace_substring(text, ",", ".")
    # As an exponent, so that 33.3% is the very float that 0.333 is.
    text = pc.replace_substring_regex(text, r"\s*%$", "e-2" if percent == "fraction" else "")
    readable = matches(text, _PLAIN_NUMBER)
    values = pc.if_else(readable, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return Parsed(values, ~readable & ~blank, ambiguous)


def _without_grouping(text: pa.Array, decimal: DecimalMark | None) -> pa.Array:
    """Drop thousands separators where the cell, or the stated decimal mark, shows that they are such."""
    for group, fraction in ((",", "."), (".", ","), (" '", ".,")):
        if decimal and group == _MARKS[decimal]:
            continue
        start, three, decimals = r"^[+-]?[1-9]\d{0,2}", rf"([{group}]\d{{3}})", rf"([{fraction}]\d+)"
        if decimal or group == " '":
            pattern = rf"{start}{three}+{decimals}?\s*%?$"
        else:
            pattern = rf"{start}({three}{{2,}}|{three}+{decimals})\s*%?$"
        if (grouped := matches(text, pattern)).any():
            text = pc.if_else(grouped, pc.replace_substring_regex(text, f"[{group}]", ""), text)
    return text
