"""A stored fit applied to new rows, and the result written as JSON or CSV a block at a time."""

import io
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from pydantic_core import to_json

from nextpoint.service.predictions import arrays, memory, parsing, plain_rows
from nextpoint.service.predictions.classes import bound
from nextpoint.service.predictions.fits import StoredFit
from nextpoint.service.predictions.memory import ToKeep
from nextpoint.spec.predictions.conformal import PredictOptions
from nextpoint.spec.predictions.uploads import ApplyOptions, RowOptions
from nextpoint.tables import to_csv
from nextpoint_client.offline.answers import entries
from nextpoint_client.offline.data import row_blocks
from nextpoint_client.offline.rows import NewRows

_ABOUT_FILES = frozenset(RowOptions.model_fields)
_UNNUMBERED = "This upload was stored without its rows' numbers, and some rows were skipped. Upload it again for those."


class Call(NamedTuple):
    fit: StoredFit
    options: ApplyOptions
    may_write: bool
    """Whether the caller's role lets its answers be remembered."""


def if_plain(call: Call, body: bytes) -> tuple[bytes, ToKeep | None] | None:
    """Quick enough for the event loop."""
    if call.options.model_fields_set & _ABOUT_FILES or not (rows := plain_rows.read(body, call.fit.state)):
        return None
    to_keep = _write(call, rows, None, file := io.BytesIO())
    return file.getvalue(), to_keep


def as_bytes(call: Call, body: bytes) -> tuple[bytes, ToKeep | None]:
    to_keep = _write(call, *parsing.read_new_rows(body, call.options, call.fit.state), file := io.BytesIO())
    return file.getvalue(), to_keep


def to_file(database_url: str, call: Call, body: Path, path: Path) -> ToKeep | None:
    state = call.fit.state
    if call.options.predictions:
        upload = arrays.load(database_url, call.options.predictions)
        notices = [_UNNUMBERED] if upload.state.first_row is None and upload.fields["dropped"] else []
        rows, numbers = NewRows(bound(upload.data, state.kind, state.classes), upload.ids(), notices), upload.numbers()
    else:
        rows, numbers = parsing.read_new_rows(body, call.options, state)
    with path.open("wb") as file:
        return _write(call, rows, numbers, file)


def export(fit: StoredFit, with_scores: bool) -> bytes:
    return to_json(fit.current.export(with_scores=with_scores))


def _write(call: Call, rows: NewRows, numbers: np.ndarray | None, file: IO[bytes]) -> ToKeep | None:
    """Without `numbers`, rows go by their position."""
    fit, options, to_keep = call.fit, call.options, None
    if isinstance(options, PredictOptions):
        if fit.state.settings.remember and not options.predictions:
            to_keep = memory.to_keep(fit, rows, options, may_write=call.may_write)
        answer = fit.current.answer(rows, options.alpha, options.p_values, options.seed)
    else:
        answer = fit.current.answer(rows)

    count = len(rows.data)
    blocks = list(row_blocks(count, len(rows.data.classes or [0])))
    if options.format == "csv":
        numbers = np.arange(count) + 1 if numbers is None else numbers
        for part in blocks:
            columns = {"row": numbers[part]} | {name: block(part) for name, block in answer.columns.items()}
            file.write(to_csv(columns, continued=part.start > 0))
        return to_keep
    file.write(to_json({name: value for name, value in answer.overall.items() if name not in answer.fields})[:-1])
    for name, block in answer.fields.items():
        file.write(b',"%s":[' % name.encode())
        for part in blocks:
            file.write(b"," * (part.start > 0) + to_json(entries(block, part), inf_nan_mode="null")[1:-1])
        file.write(b"]")
    file.write(b"}")
    return to_keep
