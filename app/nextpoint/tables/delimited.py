"""CSV and its relatives."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nextpoint.errors import Invalid
from nextpoint.tables import layout
from nextpoint.tables.names import quoted
from nextpoint.tables.table import Table, check_size

# A tie goes to the earlier, since commas also turn up inside numbers.
_SEPARATORS = "\t;|,"
_EXCEL_HINT = re.compile(rb"sep=([ -~\t])\s*?[\r\n]")
_ONE_COLUMN_OF_DECIMAL_COMMAS = re.compile(rb"[^,;|\t\r\n]++(?:[\r\n]++[-+\d,E%]*+)++")
# Holds a row of the most columns allowed, and keeps per-block overhead small in wide files.
_BLOCK_BYTES = 2**23


def read_delimited(data: bytes, expected: Collection[str]) -> Table:
    """`data` is UTF-8."""
    try:
        separator = _separator(data)
        records = list(_first_records(data, separator))
    except csv.Error as error:
        raise Invalid(f"The file cannot be read as CSV: {error}. Check for a quote left open.") from None
    sample = [record for record, _ in records]
    if _EXCEL_HINT.match(data):
        sample[0] = []
    header = layout.find_header(sample, expected)
    if header is None:
        raise Invalid("The file is empty. Send a table with a header and rows.")
    # A separator after the last cell may end the header alone, or the rows alone.
    named = max(place for place, cell in enumerate(sample[header]) if cell.strip()) + 1
    below = Counter(len(row) for row in sample[header + 1 :] if len(row) >= named and not any(row[named:]))
    width = below.most_common(1)[0][0] if below else len(sample[header])
    sample[header] = sample[header][:width]
    check_size(0, width)

    body, positions = _read_body(pa.py_buffer(data)[records[header][1] :], separator, width, header + 1)
    if len(positions) and "\n" in body[-1][-1].as_py() and not data[-1000:].rstrip().endswith(b'"'):
        raise Invalid(f"Row {positions[-1]} opens a quote that is never closed. Close or remove it.")
    return layout.assemble(sample, header, body, positions, "csv")


def _first_records(data: bytes, separator: str) -> Iterator[tuple[list[str], int]]:
    """The first rows, each with the offset of the byte after it."""
    offset = 0

    def lines() -> Iterator[str]:
        nonlocal offset
        for line in io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""):
            offset += len(line.encode())
            yield line

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    for record in itertools.islice(reader, layout.SAMPLE_ROWS):
        yield record, offset


def _separator(data: bytes) -> str:
    """The one that splits the most rows into the same number of cells."""
    if (hint := _EXCEL_HINT.match(data)) and hint[1].decode() in _SEPARATORS:
        return hint[1].decode()
    if _ONE_COLUMN_OF_DECIMAL_COMMAS.fullmatch(data):
        return ";"

    def agreeing_rows(separator: str) -> int:
        if separator.encode() not in data[:_BLOCK_BYTES]:
            return -1
        try:
            widths = Counter(len(row) for row, _ in _first_records(data, separator) if len(row) > 1)
        except csv.Error:
            return 0
        return max(widths.values(), default=0)

    return max(_SEPARATORS, key=agreeing_rows)


def _read_body(data: pa.Buffer, separator: str, width: int, rows_above: int) -> tuple[list[pa.Array], np.ndarray]:
    """Columns of text, and each row's number in the file."""
    names = [str(place) for place in range(width)]
    if not data.size:
        return [pa.array([], pa.string())] * width, np.arange(0)
    blank: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.replace(separator, "").strip():
            ragged.append(row)
            return "error"
        blank.append(row.number - 1)
        return "skip"

    batches, rows = [], 0
    try:
        for batch in pyarrow.csv.open_csv(
            pa.BufferReader(data),
            # Row numbers are known only without threads.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ):
            batches.append(batch)
            rows += len(batch)
            check_size(rows + len(blank), width)
    except pa.ArrowInvalid as error:
        if not ragged:
            raise Invalid(f"The file cannot be read as CSV: {error}") from None
        row = ragged[0]
        raise Invalid(
            f"Row {rows_above + row.number} ({quoted(row.text)}) has {row.actual_columns} cells where the "
            f"header has {width}. Remove the row if it is not data; otherwise give it one cell per column, "
            f"with quotes around any that holds a {separator!r}."
        ) from None
    pieces = [[batch[place] for batch in batches] for place in range(width)]
    del batches
    body = [pa.chunked_array(pieces.pop(0), pa.string()).combine_chunks() for _ in names]
    return body, np.delete(np.arange(rows + len(blank)), blank) + rows_above + 1
