"""What a fit answers for new rows. Long fields are made a block at a time, so that the server can stream them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nextpoint_client.errors import Invalid
from nextpoint_client.offline.data import Classification, Predictions, Regression
from nextpoint_client.offline.predictor import Predictor

Block = Callable[[slice], Any]
"""Gives some rows' entries, as a list or an array."""

_NAMES_SHOWN = 12


class Answer(NamedTuple):
    overall: dict[str, Any]
    """The reply's fields that have no entry per row."""
    fields: dict[str, Block]
    """Those that have."""
    columns: dict[str, Block]
    """The same for a table."""


def of_calibrator(data: Predictions, notices: list[str]) -> Answer:
    """`data` has been calibrated."""
    overall = {"classes": None if data.kind == "top_class" else data.classes, "notices": notices}
    overall |= dict.fromkeys(["probabilities", "confidence", "mean", "std"])
    if isinstance(data, Regression):
        fields: dict[str, Block] = {name: data.arrays()[name].__getitem__ for name in ("mean", "std")}
        return Answer(overall, fields, fields)
    second = data.values[:, 1].__getitem__
    if data.kind == "top_class":
        return Answer(overall, {"confidence": second}, {"confidence": second})
    if data.kind == "binary":
        return Answer(overall, {"probabilities": second}, {f"p_{data.classes[1]}": second})
    return Answer(overall, {"probabilities": data.values.__getitem__}, _by_column("p_", data.classes, data.values))


def of_predictor(
    predictor: Predictor, data: Predictions, notices: list[str], alpha: float | None, p_values: bool
) -> Answer:
    """`data` has been through the predictor's calibrator, if it has one."""
    if data.weights is not None and not predictor.settings.weighted:
        notices = [*notices, "The weights were not used, since the fit's own rows had none. Upload those with theirs."]
    overall: dict[str, Any] = {
        "alpha": predictor.settings.alpha if alpha is None else alpha,
        "classes": data.classes,
        "crossed": 0,
        "notices": notices + unseen_groups(predictor, data),
        **dict.fromkeys(["sets", "answered", "intervals", "p_values"]),
    }
    if isinstance(data, Regression):
        if p_values:
            raise Invalid.at("p_values", detail="a regression has no classes to give them for")
        overall["crossed"], intervals = data.crossed, predictor.intervals(data, alpha)
        fields: dict[str, Block] = {"intervals": lambda rows: _with_nulls(intervals[rows])}
        ends = {"lower": intervals[:, :1], "upper": intervals[:, 1:]}
        return Answer(overall, fields, {name: _first_with_nulls(end) for name, end in ends.items()})

    inside = predictor.sets(data, alpha)
    fields = {"sets": lambda rows: _named(data, inside, rows)}
    columns: dict[str, Block] = {
        "size": lambda rows: inside[rows].sum(axis=1),
        "set": lambda rows: [" | ".join(names) for names in _named(data, inside, rows)],
    }
    if predictor.settings.abstain:
        fields["answered"] = columns["answered"] = lambda rows: inside[rows].any(axis=1)
    if p_values:
        matrix = predictor.p_values(data)
        fields["p_values"] = matrix.__getitem__
        columns |= _by_column("p_value_", data.classes, matrix)
    return Answer(overall, fields, columns)


def unseen_groups(predictor: Predictor, data: Predictions) -> list[str]:
    """A notice, if there are any."""
    if not (unseen := predictor.unseen_groups(data)):
        return []
    names = ", ".join(f'"{name}"' for name in unseen[:_NAMES_SHOWN])
    if len(unseen) > _NAMES_SHOWN:
        names += f" and {len(unseen) - _NAMES_SHOWN:,} more"
    fate = "not answered" if predictor.settings.abstain else "unbounded"
    return [f"The fit saw no rows of the group {names}, so theirs are {fate}."]


def entries(block: Block, rows: slice) -> list[Any]:
    values = block(rows)
    return values.tolist() if isinstance(values, np.ndarray) else values


def _by_column(prefix: str, names: Sequence[str], matrix: np.ndarray) -> dict[str, Block]:
    return {prefix + name: column.__getitem__ for name, column in zip(names, matrix.T)}


def _with_nulls(ends: np.ndarray) -> np.ndarray:
    bounded = np.isfinite(ends)
    return ends if bounded.all() else np.where(bounded, ends, np.array(None))


def _first_with_nulls(ends: np.ndarray) -> Block:
    return lambda rows: _with_nulls(ends[rows, 0])


def _named(data: Classification, inside: np.ndarray, block: slice) -> list[list[str]]:
    """The most probable class first."""
    inside = inside[block]
    rows, places = inside.nonzero()
    order = np.lexsort((-data.values[block][rows, places], rows))
    names = [data.classes[place] for place in places[order].tolist()]
    ends = inside.sum(axis=1).cumsum().tolist()
    return [names[start:end] for start, end in zip([0, *ends], ends)]
