"""A model's outputs as a request body."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, Union, runtime_checkable

# From this many values on, JSON is much slower than npz.
_MANY_VALUES = 20_000


@runtime_checkable
class Frame(Protocol):
    """A table of pandas, Polars or pyarrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Rows = Union[str, os.PathLike[str], bytes, Frame, Mapping[str, Any], Sequence[Mapping[str, Any]]]
"""A file by its path or its bytes, a data frame, arrays by name, or records."""


def request_body(rows: Rows | None) -> dict[str, Any]:
    """Arguments for `Transport.request`."""
    if isinstance(rows, (str, os.PathLike)):
        return {"content": Path(rows)}
    if isinstance(rows, bytes):
        return {"content": rows}
    if isinstance(rows, Frame):
        return {"content": _parquet(rows)}
    if isinstance(rows, Mapping) and any(_is_large(values) for values in rows.values()) and (packed := _npz(rows)):
        return {"content": packed}
    return {"body": rows}


def _parquet(frame: Frame) -> bytes:
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(frame), file := io.BytesIO())
    return file.getvalue()


def _is_large(values: Any) -> bool:
    return isinstance(size := getattr(values, "size", None), int) and size >= _MANY_VALUES


def _npz(columns: Mapping[str, Any]) -> bytes | None:
    """None where a column holds what only a pickle could, such as None among its labels."""
    import numpy as np

    try:
        arrays: dict[str, Any] = {str(name): np.asarray(each) for name, each in columns.items() if each is not None}
        arrays = {name: np.array(array.tolist()) if array.dtype == object else array for name, array in arrays.items()}
    except ValueError:  # Lists of several lengths, as multilabel rows have.
        return None
    if any(array.dtype == object for array in arrays.values()):
        return None
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()
