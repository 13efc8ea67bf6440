"""CSV and its relatives."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nextpoint.errors import Invalid
from nextpoint.tables import layout
from nextpoint.tables.names import quoted
from nextpoint.tables.table import Table, check_size

# A tie goes to the earlier, since commas also turn up inside numbers.
_SEPARATORS = "\t;|,"
_EXCEL_HINT = re.compile(rb"sep=([ -~\t])\s*?(?:\r\n?|\n)")
_ONE_COLUMN_OF_DECIMAL_COMMAS = re.compile(rb"[^,;|\t\r\n]++(?:[\r\n]++[-+\d,E%]*+)++")
# Holds a row of the most columns allowed, and keeps per-block overhead small in wide files.
_BLOCK_BYTES = 2**23
_LINE_BREAK = re.compile(r"\r\n?|\n")
_CHECK_QUOTES = f"Check for a quote left open, or a row of more than {_BLOCK_BYTES // 2**20} MiB."

csv.field_size_limit(max(csv.field_size_limit(), _BLOCK_BYTES))


def read_delimited(data: bytes, expected: Collection[str]) -> Table:
    """`data` is UTF-8."""
    hint = _EXCEL_HINT.match(data)
    data = data[hint.end() :] if hint else data  # Excel shows no row for it.
    try:
        stated = hint[1].decode() if hint and hint[1].decode() in _SEPARATORS else None
        return _read(data, stated or _separator(data, expected), expected)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise Invalid(f"The file cannot be read as CSV: {error}. {_CHECK_QUOTES}") from None


def _read(data: bytes, separator: str, expected: Collection[str]) -> Table:
    records = list(_first_records(data, separator))
    sample = [record for record, _ in records]
    header = layout.find_header(sample, expected)
    if header is None:
        raise Invalid("The file is empty. Send a table with a header and rows.")
    # A separator after the last cell may end the header alone, or the rows alone.
    named = max(place for place, cell in enumerate(sample[header]) if cell.strip()) + 1
    below = Counter(len(row) for row in sample[header + 1 :] if len(row) >= named and not any(row[named:]))
    width = below.most_common(1)[0][0] if below else len(sample[header])
    sample[header] = sample[header][:width]
    check_size(0, width)

    rest = _without_padding(data, records[header][1], separator)
    body, positions = _read_body(rest, separator, width, header + 1)
    if len(positions) and _LINE_BREAK.search(body[-1][-1].as_py()) and not data[-1000:].rstrip().endswith(b'"'):
        raise _open_quote(positions[-1], "is never closed")
    if b'"' in data:
        _check_for_swallowed_rows({header + 1: sample[header]}, separator, by_shape_alone=True)
        # Commas are common in prose, so there the lines must also have numbers where rows have them.
        has_numbers = any(layout.is_number(cell) for row in sample[header + 1 :] for cell in row)
        by_shape_alone = separator == "\t" or not has_numbers
        _check_for_swallowed_rows(_with_breaks(body, positions), separator, by_shape_alone=by_shape_alone)
    return layout.assemble(sample, header, body, positions, "csv")


def _without_padding(data: bytes, start: int, separator: str) -> pa.Buffer:
    """The data from `start`. Arrow knows a quote only at the very start of a cell, so spaces before one must go."""
    rest = pa.py_buffer(data)[start:]
    if b' "' not in data or not re.compile(rf'[{separator}\r\n] +"'.encode()).search(data, start - 1):
        return rest
    lines = io.TextIOWrapper(pa.BufferReader(rest), "utf-8", newline="")
    with io.TextIOWrapper(written := io.BytesIO(), "utf-8", newline="", write_through=True) as text:
        csv.writer(text, delimiter=separator).writerows(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        return pa.py_buffer(written.getvalue())


def _with_breaks(body: list[pa.Array], positions: np.ndarray) -> dict[int, list[str]]:
    """The rows that run over several lines, by their numbers."""
    broken = np.zeros(len(positions), bool)
    for values, mark in itertools.product(body, "\r\n"):
        if (text := values.buffers()[2]) and mark.encode() in text.to_pybytes():
            broken |= np.asarray(pc.match_substring(values, mark))
    rows = zip(*(values.filter(broken).to_pylist() for values in body), strict=True)
    return dict(zip(positions[broken].tolist(), map(list, rows), strict=True))


def _check_for_swallowed_rows(rows: dict[int, list[str]], separator: str, *, by_shape_alone: bool) -> None:
    """Two stray quotes, such as ditto marks, make one valid cell of all the rows between them."""
    for number, cells in rows.items():
        for place, cell in enumerate(cells):
            first, *more = (line.split(separator) for line in _LINE_BREAK.split(cell))
            if not more or len(cells) == 1:
                continue
            opening, closing = cells[:place] + first, more[-1] + cells[place + 1 :]
            if len(opening) == len(closing) == len(cells) and (
                by_shape_alone or any(all(map(layout.is_number, pair)) for pair in zip(opening, closing, strict=True))
            ):
                raise _open_quote(number, f"runs on to row {number + len(more)}, over what look like other rows")


def _open_quote(row: int, what: str) -> Invalid:
    return Invalid(f"Row {row} opens a quote that {what}. Close or remove it.")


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


def _separator(data: bytes, expected: Collection[str]) -> str:
    """The one that brings out the most expected names, and then splits the most rows into the same number of cells."""
    if _ONE_COLUMN_OF_DECIMAL_COMMAS.fullmatch(data):
        return ";"

    def fit(separator: str) -> tuple[int, int]:
        try:
            rows = [row for row, _ in _first_records(data, separator) if len(row) > 1]
        except csv.Error:
            return 0, 0
        names = max((layout.names_found(row, expected) for row in rows), default=0)
        return names, max(Counter(map(len, rows)).values(), default=0)

    present = [separator for separator in _SEPARATORS if separator.encode() in data[:_BLOCK_BYTES]]
    return max(present, key=fit) if len(present) > 1 else (present or _SEPARATORS)[0]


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
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        if row.text.count('"') % 2 and _LINE_BREAK.search(row.text):
            raise _open_quote(rows_above + row.number, "is never closed") from None
        raise Invalid(
            f"Row {rows_above + row.number} ({quoted(row.text)}) has {row.actual_columns} cells where the "
            f"header has {width}. Remove the row if it is not data; otherwise give it one cell per column, "
            f"with quotes around any that holds a {separator!r}."
        ) from None
    pieces = [[batch[place] for batch in batches] for place in range(width)]
    del batches
    body = [pa.chunked_array(pieces.pop(0), pa.string()).combine_chunks() for _ in names]
    return body, np.delete(np.arange(rows + len(blank)), blank) + rows_above + 1
