"""A stored fit applied to new rows, and the result written as JSON or CSV a block at a time."""

import io
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from nextpoint.errors import Invalid
from nextpoint.service.predictions import arrays, parsing, plain_rows
from nextpoint.service.predictions.classes import bound
from nextpoint.service.predictions.parsing import NewRows
from nextpoint.service.predictions.states import Fit, FitState
from nextpoint.spec.base import Reply
from nextpoint.spec.predictions.calibrators import Calibrated
from nextpoint.spec.predictions.conformal import ConformalPredictions, PredictOptions
from nextpoint.spec.predictions.uploads import ApplyOptions, RowOptions
from nextpoint.tables import to_csv
from nextpoint.tables.names import listed
from nextpoint.uncertainty import calibrators
from nextpoint.uncertainty.conformal.predictor import Predictor
from nextpoint.uncertainty.data import Classification, Predictions, Regression, row_blocks

Block = Callable[[slice], Any]


class _Answer(NamedTuple):
    reply: Reply
    """Without the fields that have an entry per row."""
    fields: dict[str, Block]
    """Those fields, for JSON."""
    columns: dict[str, Block]
    """The same for CSV."""


def if_plain(fit: Fit, body: bytes, options: ApplyOptions) -> bytes | None:
    """Quick enough for the event loop."""
    if options.model_fields_set & RowOptions.model_fields.keys() or not (data := plain_rows.read(body, fit.state)):
        return None
    _write(fit, (data, np.arange(len(data)) + 1, []), options, file := io.BytesIO())
    return file.getvalue()


def as_bytes(fit: Fit, body: bytes, options: ApplyOptions) -> bytes:
    _write(fit, parsing.read_new_rows(body, options, fit.state), options, file := io.BytesIO())
    return file.getvalue()


def to_file(database_url: str, fit: Fit, body: Path, options: ApplyOptions, path: Path) -> None:
    rows: NewRows
    if options.predictions:
        data = bound(arrays.load(database_url, options.predictions).data, fit.state.kind, fit.state.classes)
        rows = data, np.arange(len(data)) + 1, []
    else:
        rows = parsing.read_new_rows(body, options, fit.state)
    with path.open("wb") as file:
        _write(fit, rows, options, file)


def conformal_input(state: FitState, data: Predictions) -> tuple[Predictor, Predictions, list[str]]:
    """The predictor, the rows as it must see them, and any notice."""
    fitted = Predictor(state.settings, state.strata)
    unseen = fitted.unseen_groups(data)
    notices = [f"The fit saw no rows of the group {listed(unseen)}, so theirs are unbounded."] if unseen else []
    return fitted, calibrators.apply(state.calibration, data) if state.calibration else data, notices


def _write(fit: Fit, new_rows: NewRows, options: ApplyOptions, file: IO[bytes]) -> None:
    data, row_numbers, notices = new_rows
    if isinstance(options, PredictOptions):
        answer = _conformal(fit, data, options, notices)
    else:
        answer = _calibrated(fit, data, notices)

    blocks = list(row_blocks(len(data), len(data.classes or [0])))
    if options.format == "csv":
        for rows in blocks:
            columns = {"row": row_numbers[rows]} | {name: block(rows) for name, block in answer.columns.items()}
            file.write(to_csv(columns, continued=rows.start > 0))
        return
    file.write(answer.reply.model_dump_json(exclude=set(answer.fields)).encode().removesuffix(b"}"))
    for name, block in answer.fields.items():
        file.write(b',"%s":[' % name.encode())
        for rows in blocks:
            values = block(rows)
            entries = to_json(values.tolist() if isinstance(values, np.ndarray) else values, inf_nan_mode="null")
            file.write(b"," * (rows.start > 0) + entries[1:-1])
        file.write(b"]")
    file.write(b"}")


def _by_column(names: Sequence[str], matrix: np.ndarray) -> dict[str, Block]:
    return {name: column.__getitem__ for name, column in zip(names, matrix.T, strict=True)}


def _calibrated(fit: Fit, raw: Predictions, notices: list[str]) -> _Answer:
    assert fit.state.calibration
    data = calibrators.apply(fit.state.calibration, raw)
    reply = Calibrated(version=fit.version, classes=fit.state.classes, notices=notices)
    if isinstance(data, Regression):
        fields: dict[str, Block] = {name: data.arrays()[name].__getitem__ for name in ("mean", "std")}
        return _Answer(reply, fields, fields)
    if data.kind == "top_class":
        fields = {"confidence": data.values[:, 1].__getitem__}
        return _Answer(reply, fields, fields)
    columns = _by_column([f"p_{name}" for name in data.classes], data.values)
    if data.kind == "binary":
        del columns[f"p_{data.classes[0]}"]
    return _Answer(
        reply, {"probabilities": (data.values[:, 1] if data.kind == "binary" else data.values).__getitem__}, columns
    )


def _conformal(fit: Fit, raw: Predictions, options: PredictOptions, notices: list[str]) -> _Answer:
    state = fit.state
    if options.seed is not None:
        state = state.model_copy(update={"settings": state.settings.model_copy(update={"seed": options.seed})})
    fitted, data, more = conformal_input(state, raw)
    reply = ConformalPredictions(version=fit.version, classes=data.classes, notices=notices + more)
    if isinstance(data, Regression):
        if options.p_values:
            raise Invalid.at("p_values", detail="a regression has no classes to give them for")
        reply.crossed, intervals = data.crossed, fitted.intervals(data)
        ends = np.where(np.isfinite(intervals), intervals, np.nan)
        return _Answer(reply, {"intervals": ends.__getitem__}, _by_column(["lower", "upper"], ends))

    members = fitted.sets(data)
    fields: dict[str, Block] = {"sets": lambda rows: _named(data.take(rows), members[rows])}
    columns: dict[str, Block] = {
        "size": lambda rows: members[rows].sum(axis=1),
        "set": lambda rows: [" | ".join(names) for names in fields["sets"](rows)],
    }
    if fit.scores is not None:
        p_values = fitted.p_values(data, np.frombuffer(fit.scores, "<f8"))
        fields["p_values"] = p_values.__getitem__
        columns |= _by_column([f"p_value_{name}" for name in data.classes], p_values)
    return _Answer(reply, fields, columns)


def _named(data: Classification, members: np.ndarray) -> list[list[str]]:
    rows, places = np.nonzero(members)
    order = np.lexsort((-data.values[rows, places], rows))
    names = [data.classes[place] for place in places[order].tolist()]
    return [names[start:end] for start, end in itertools.pairwise([0, *members.sum(axis=1).cumsum().tolist()])]
