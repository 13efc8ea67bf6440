"""Outcomes as a laboratory writes them: pending, past an instrument's limit, or measured several times."""

import math
import re
import statistics
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from nextpoint.spec.trials import Side

MARKS = {"below": "<", "above": ">"}
_SIDES: dict[str, Side] = {"<": "below", "≤": "below", ">": "above", "≥": "above"}
_CENSORED = re.compile(r"([<≤>≥])=?\s*(\W?[.,]?\d.*)")
_REPLICATE = re.compile(
    r"(.+?)[ _.(#-]*(?:(?<=[ _(-])(?:r|rep|replicate|repeat|run)[ _.#]*)?(\d{1,2})\)?", re.IGNORECASE
)


def unmarked(text: str) -> tuple[str | None, Side | None]:
    """The number's text, which is None for the word that EDBO+ writes in a row that is yet to run, and its side."""
    if match := _CENSORED.fullmatch(text):
        return match[2], _SIDES[match[1]]
    return None if text.casefold() == "pending" else text, None


def replicate_groups(names: Collection[str]) -> dict[str, list[str]]:
    """Those that count up from 1, by what they share. "yield 24" and "yield 48" are hours, and no replicates."""
    groups: dict[str, list[tuple[int, str]]] = {}
    spellings: dict[str, str] = {}
    for name in names:
        if match := _REPLICATE.fullmatch(name):
            groups.setdefault(spellings.setdefault(match[1].casefold(), match[1]), []).append((int(match[2]), name))
    return {
        stem: [name for _, name in group]
        for stem, group in groups.items()
        if len(group) > 1 and sorted(number for number, _ in group) == list(range(1, len(group) + 1))
    }


class Mean(NamedTuple):
    value: float
    sem: float | None
    side: Side | None

    @classmethod
    def of(cls, names: Sequence[str], values: Mapping[str, float], censored: Mapping[str, Side]) -> "Mean":
        """A mean that takes in a limit is a limit itself. Raises ValueError for limits on both sides."""
        readings = [values[name] for name in names]
        sides = {censored[name] for name in names if name in censored}
        if len(sides) > 1:
            raise ValueError("its replicates are below one limit and above another, so they have no mean")
        has_error = len(readings) > 1 and not sides
        sem = statistics.stdev(readings) / math.sqrt(len(readings)) if has_error else None
        return cls(statistics.mean(readings), sem, next(iter(sides), None))
