"""Tables for download, which `read_table` reads back to the same values."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from nextpoint.tables.cells import as_text

Columns = Mapping[str, Sequence[Any] | np.ndarray]

# A spreadsheet would run text that starts so; a plain signed number is harmless. Counting leading
# apostrophes in makes the escape reversible.
_FORMULA = re.compile(r"(?![+-]\d+\.?\d*\Z)'*\s*[=+\-@\t\r]")


def escape(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def to_csv(columns: Columns, *, continued: bool = False) -> bytes:
    """UTF-8. None and NaN are blank, and text that a spreadsheet would run gets an apostrophe.

    `continued` gives the rows alone, to append to an earlier part.
    """
    text = io.StringIO()
    writer = csv.writer(text)
    if not continued:
        writer.writerow(map(escape, columns))
    writer.writerows(zip(*map(_cells, columns.values()), strict=True))
    # Excel takes a file without a byte-order mark for its local code page.
    return (content := text.getvalue()).encode("utf-8" if continued or content.isascii() else "utf-8-sig")


def to_parquet(columns: Columns) -> bytes:
    """A column of mixed types is written as text."""
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.table({name: _typed(values) for name, values in columns.items()}), file)
    return file.getvalue()


def _cells(values: Sequence[Any] | np.ndarray) -> Iterable[str | None]:
    plain = values.tolist() if isinstance(values, np.ndarray) else values
    return (escape(value) if isinstance(value, str) else as_text(value) for value in plain)


def _typed(values: Sequence[Any] | np.ndarray) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1 and kinds != {int, float}:
        return pa.array(map(as_text, values), pa.string())
    return pa.array(values, pa.float64() if float in kinds else None)
