"""A trial's learning curve, thinned so that it stays a few numbers however often its worker reports."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nextpoint.spec.definition import Objective

Thinned = list[list[float]]
"""Rows of a step and each objective's value: the first report on each rung, and the last of all."""


def rung(step: float) -> int:
    """There are two rungs for each doubling of the step."""
    return (int(step) ** 2).bit_length()


def thinned(curve: Thinned | None, reports: Iterable[Mapping[str, Any]], objectives: Sequence[Objective]) -> Thinned:
    """After these reports, of which any that lacks an objective is left out."""
    rows = {row[0]: row for row in curve or ()}
    for report in reports:
        if all(each.name in report["values"] for each in objectives):
            rows[report["step"]] = [report["step"], *(report["values"][each.name] for each in objectives)]
    steps = sorted(rows)
    firsts = {rung(step): step for step in reversed(steps)}
    return [rows[step] for step in sorted({*firsts.values(), *steps[-1:]})]
