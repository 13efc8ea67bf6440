"""Formats that hold typed arrays: Parquet and NumPy's npz."""

import itertools
from collections.abc import Collection, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from nextpoint.errors import Invalid
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.files import Format
from nextpoint.tables.cells import as_text
from nextpoint.tables.names import fold, quoted, tidy
from nextpoint.tables.table import Column, Table, check_bytes, check_size

_DELTA_TEXT = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}
_BATCH_ROWS = 4096


def from_arrays(arrays: dict[str, pa.Array], format: Format, aside: Collection[str] = ()) -> Table:
    apart = {
        fold(name): [tidy(as_text(value) or "") for value in values.to_pylist()]
        for name, values in arrays.items()
        if fold(name) in aside
    }
    columns = [Column(tidy(name), values) for name, values in arrays.items() if fold(name) not in aside]
    rows = len(columns[0].values) if columns else 0
    check_size(rows, len(columns))
    for column in columns:
        if len(column.values) != rows:
            raise Invalid(
                f"{quoted(columns[0].name)} has {rows:,} entries and {quoted(column.name)} has "
                f"{len(column.values):,}. Each needs one per row."
            )
    return Table(columns, np.arange(rows) + 1, format, aside=apart)


def read_parquet(file: IO[bytes]) -> Table:
    metadata = pyarrow.parquet.read_metadata(file)
    check_size(metadata.num_rows, metadata.num_columns)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    size = sum(chunk.total_uncompressed_size for chunk in chunks)
    check_bytes(size, limits.DECOMPRESSED_BYTES, "Once decompressed, the file")
    if metadata.num_rows:
        check_size(metadata.num_rows, sum(chunk.num_values for chunk in chunks) // metadata.num_rows)
    _check_shared_prefixes(file, metadata)
    # Left as dictionaries, a long text that every row repeats takes its room once. Arrow cannot do that for DELTA.
    texts = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    texts -= {chunk.path_in_schema for chunk in chunks if _DELTA_TEXT.intersection(chunk.encodings)}
    reader = pyarrow.parquet.ParquetFile(file, metadata=metadata, read_dictionary=sorted(texts), pre_buffer=False)
    # A column at a time: read together, each would keep its buffers, which triples the memory of a wide file.
    columns = [
        column
        for place, name in enumerate(reader.schema_arrow.names)
        for column in _plain_columns(name, _whole(reader.reader.read_column(place)))
    ]
    return Table(columns, np.arange(metadata.num_rows) + 1, "parquet")


def _check_shared_prefixes(file: IO[bytes], metadata: pyarrow.parquet.FileMetaData) -> None:
    """DELTA_BYTE_ARRAY stores only what each text adds to the last, so the file's stated size does not bound it."""
    reader, size = pyarrow.parquet.ParquetFile(file, metadata=metadata).reader, 0
    for group, place in itertools.product(range(metadata.num_row_groups), range(metadata.num_columns)):
        chunk = metadata.row_group(group).column(place)
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            # No text is longer than its chunk, so a batch of this many rows fits the limit.
            rows = limits.DECOMPRESSED_BYTES // (chunk.total_uncompressed_size + 1) + 1
            for batch in reader.iter_batches(min(rows, _BATCH_ROWS), [group], [place]):
                size += batch.nbytes
                check_bytes(size, limits.DECOMPRESSED_BYTES, "Once decompressed, the file")


def _plain_columns(name: str, values: pa.Array) -> Iterator[Column]:
    """Extension types as the values that they hold, and a struct as a column for each field."""
    kind = values.type
    if kind in (pa.uuid(), pa.bool8()):
        yield Column(tidy(name), pa.array(map(as_text, values.to_pylist()), pa.string()))
    elif isinstance(kind, pa.BaseExtensionType):
        yield from _plain_columns(name, values.storage)
    elif pa.types.is_struct(kind):
        for field, inner in zip(kind, values.flatten(), strict=True):
            yield from _plain_columns(f"{name}.{field.name}", inner)
    else:
        yield Column(tidy(name), values.cast(pa.string()) if pa.types.is_string_view(kind) else values)


def _whole(values: pa.ChunkedArray) -> pa.Array:
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def read_npz(file: IO[bytes], aside: Collection[str]) -> Table:
    arrays = {}
    with np.load(file, allow_pickle=False) as archive:
        for name in archive.files:
            try:
                arrays[name] = _from_numpy(name, archive[name])
            except ValueError as error:
                raise Invalid(
                    f"Array {quoted(name)} cannot be read: {error}. Pickles are never loaded; "
                    "save numbers as they are, and text with .astype(str)."
                ) from None
    return from_arrays(arrays, "npz", aside)


def _from_numpy(name: str, array: np.ndarray) -> pa.Array:
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufUS":
        raise Invalid(f"Array {quoted(name)} must hold numbers or text, in one or two dimensions.")
    width = array.shape[1] if array.ndim == 2 else 1
    check_size(len(array), width)
    flat = pa.array(array.astype(array.dtype.newbyteorder("="), copy=False).ravel())
    flat = flat.combine_chunks() if isinstance(flat, pa.ChunkedArray) else flat
    return pa.FixedSizeListArray.from_arrays(flat, width) if width > 1 else flat
