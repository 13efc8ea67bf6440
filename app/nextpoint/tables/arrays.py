"""Formats that hold typed arrays: Parquet and NumPy's npz."""

from collections.abc import Collection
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
    # Left as dictionaries, a long text that every row repeats takes its room once.
    repeated = sorted({chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"})
    reader = pyarrow.parquet.ParquetFile(file, metadata=metadata, read_dictionary=repeated, pre_buffer=False)
    # A column at a time: read together, each would keep its buffers, which triples the memory of a wide file.
    columns = []
    for place, name in enumerate(reader.schema_arrow.names):
        part = pa.table({name: reader.reader.read_column(place)}).flatten()
        columns += [Column(tidy(n), _whole(values)) for n, values in zip(part.column_names, part.columns, strict=True)]
    return Table(columns, np.arange(metadata.num_rows) + 1, "parquet")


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
