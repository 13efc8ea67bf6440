"""JSON and JSON Lines: an object of columns, or records."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from nextpoint.errors import Invalid
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.files import Format
from nextpoint.tables.arrays import from_arrays
from nextpoint.tables.cells import as_text
from nextpoint.tables.names import quoted
from nextpoint.tables.table import Table, check_bytes, check_size

# A comment or a code fence above the document is let through here, so that the parser's error names it.
_OPENING = re.compile(rb'\s*((//|```)[^\r\n]*\s*)?(\{\s*["\'}]|\[\s*[\[{\]"\d-])')
_TWO_OBJECTS = re.compile(rb"\s*\{[^\r\n]*\},?[ \t]*[\r\n]\s*\{")


def looks_like_json(data: bytes) -> bool:
    return bool(_OPENING.match(data))


def read_json(data: bytes, aside: Collection[str]) -> Table:
    check_bytes(len(data), limits.JSON_FILE_BYTES, "The JSON")
    if _TWO_OBJECTS.match(data):
        lines = {number: line for number, line in enumerate(data.splitlines(), 1) if line.strip()}
        records = [_parse(line, f"Line {number}") for number, line in lines.items()]
        return _from_records(records, np.array(list(lines)), "jsonl")
    document = _parse(data, "The file")
    if isinstance(document, list):
        return _from_records(document, np.arange(len(document)) + 1, "json")
    if all(isinstance(value, dict) for value in document.values()) and _share_keys(document):
        # As pandas writes a frame by default: each column maps the index to its values.
        return from_arrays({name: _array(list(value.values())) for name, value in document.items()}, "json")
    given = {name: value for name, value in document.items() if value is not None}
    if not all(isinstance(value, list) for value in given.values()):
        return _from_records([document], np.array([1]), "json")
    table = from_arrays({name: _array(values) for name, values in given.items()}, "json", aside)
    table.sent_as_arrays = True
    return table


def _share_keys(document: dict[str, dict[str, Any]]) -> bool:
    return len(document) > 1 and len({tuple(value) for value in document.values()}) == 1


def _parse(data: bytes, what: str) -> Any:
    try:
        return from_json(data)
    except ValueError as error:
        place = re.search(r"line (\d+) column (\d+)", str(error))
        line, column = (int(place[1]), int(place[2])) if place else (1, 1)
        text = b"".join(data.split(b"\n", line)[line - 1 : line])[max(column - 30, 0) : column + 20]
        near = quoted(text.decode(errors="ignore").strip())
        raise Invalid(f"{what} is not valid JSON: {error}, near {near}.") from None


def _from_records(records: list[Any], rows: np.ndarray, format: Format) -> Table:
    for row, record in zip(rows, records, strict=True):
        if not isinstance(record, dict):
            raise Invalid(f'Row {row} is not an object. Send [{{"column": value}}] or {{"column": [values]}}.')
    records = [_flat(record) for record in records]
    names = list(dict.fromkeys(name for record in records for name in record))
    check_size(len(records), len(names))
    table = from_arrays({name: _array([record.get(name) for record in records]) for name in names}, format)
    table.row_numbers = rows
    return table


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """`{"p": {"cat": 0.9}}` becomes the column `p.cat`."""
    flat = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat.update({f"{name}.{inner}": entry for inner, entry in _flat(value).items()})
        else:
            flat[name] = value
    return flat


def _array(values: list[Any]) -> pa.Array:
    """Plain numbers stay numbers. Anything else becomes text, so that a stray value is refused by its row."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list}:
        offsets = np.cumsum([0, *(len(row or ()) for row in values)], dtype=np.int32)
        entries = [entry for row in values for entry in row or ()]
        return pa.ListArray.from_arrays(offsets, _single_values(entries), mask=pa.array(row is None for row in values))
    return _single_values(values)


def _single_values(values: list[Any]) -> pa.Array:
    if set(map(type, values)) <= {int, float, type(None)}:
        try:
            return pa.array(values)
        except (pa.ArrowInvalid, OverflowError):
            pass  # An integer too large for its neighbours' type.
    return pa.array([as_text(value) for value in values], pa.string())
