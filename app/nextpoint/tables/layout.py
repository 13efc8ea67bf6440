"""Finding the table in a grid of cells laid out for people: under a title, among empty rows."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextpoint.errors import Invalid
from nextpoint.spec.predictions.files import Format
from nextpoint.tables.cells import MISSING_WORDS
from nextpoint.tables.names import fold, listed, quoted, tidy
from nextpoint.tables.table import Column, Table
from nextpoint.tables.writer import unescape

SAMPLE_ROWS = 100
"""The header is looked for among this many rows."""

Grid = Sequence[Sequence[str]]

_NUMBER = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?\s*%?")
_INDEX_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_DETAIL_ROWS = 12
_TOTALS = {"total", "totals", "grand total", "subtotal"}


def find_header(sample: Grid, expected: Collection[str]) -> int | None:
    """The index of the row that names the columns. None if every row is empty."""
    filled = [{place for place, cell in enumerate(row) if cell.strip()} for row in sample]
    occupied = [index for index, places in enumerate(filled) if places]
    if not occupied:
        return None
    if any(hits := [names_found(row, expected) for row in sample]):
        return hits.index(max(hits))

    body = occupied[len(occupied) // 2 :]
    use = Counter(place for index in body for place in filled[index])
    used = sorted(place for place, count in use.items() if 2 * count > len(body)) or sorted(use)
    # pandas leaves its index, the first column, without a name.
    named = set(used[1:] or used)
    full = [index for index in occupied if named <= filled[index]]
    if not full:
        return max(occupied, key=lambda index: len(filled[index]))
    # Details such as "Exported, today" can be as wide as a narrow table. An empty row sets them apart.
    for index, below in itertools.pairwise(full[1:_DETAIL_ROWS]):
        if not filled[index - 1] and all(map(_is_word, sample[index])) and not all(map(_is_word, sample[below])):
            return index
    first = full[0]
    # Words directly above numbers are the header, even if the rows have more cells than it names.
    if first and len(filled[first - 1]) > 1 and all(map(_is_word, sample[first - 1])):
        return first if all(map(_is_word, sample[first])) else first - 1
    return first


def names_found(row: Sequence[str], expected: Collection[str]) -> int:
    return len({fold(cell) for cell in row} & {fold(name) for name in expected}) if expected else 0


def assemble(sample: Grid, header: int, body: list[pa.Array], rows: np.ndarray, format: Format) -> Table:
    """A table from columns of text, without the empty rows, and with a notice of what else was left out."""
    names = [unescape(tidy(cell)) for cell in sample[header]]
    _check_names(names, header + 1)
    names += [""] * (len(body) - len(names))
    keep = np.zeros(len(rows), bool)
    for place, values in enumerate(body):
        values = pc.utf8_trim_whitespace(values)
        filled = np.asarray(pc.binary_length(values).fill_null(0)) > 0
        body[place] = values if filled.all() else pc.if_else(filled, values, None)
        keep |= filled
    if not keep.all():
        body, rows = [values.filter(keep) for values in body], rows[keep]
    table = Table([Column(name, values) for name, values in zip(names, body, strict=True)], rows, format)
    if any(cell.strip() for row in sample[:header] for cell in row):
        table.notices.append(f"Row {header + 1} was read as the header; the text above it was skipped.")
    _check_for_totals(table)
    return table


def drop_unnamed(table: Table, expected: Collection[str]) -> None:
    """Leave out columns without a name, such as the index that pandas writes, unless the caller expects them."""
    unnamed = {column for column in table.columns if is_unnamed(column.name) and column.name not in expected}
    if any(column.values.null_count < len(table) for column in unnamed):
        table.notices.append("Columns without a name, such as a row index, were skipped.")
    table.columns = [column for column in table.columns if column not in unnamed]


def is_unnamed(name: str) -> bool:
    return bool(_INDEX_NAME.fullmatch(name))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _is_word(cell: str) -> bool:
    return not is_number(cell) and fold(cell) not in MISSING_WORDS


def _check_names(names: list[str], row: int) -> None:
    given = [name for name in names if name]
    numbered = given == [str(place) for place in range(len(given))]
    if not numbered and all(_NUMBER.fullmatch(name) for name in given):
        raise Invalid(f"Row {row} holds numbers ({listed(given, 3)}) where column names belong. Add a header.")


def _check_for_totals(table: Table) -> None:
    if len(table) < 2:
        return
    column = next(column for column in table.columns if column.values[-1].is_valid)
    text = column.values[-1].as_py()
    if fold(text).rstrip(":") in _TOTALS and pc.index(column.values, text).as_py() == len(table) - 1:
        raise Invalid(
            f"Row {table.row_numbers[-1]} starts with {quoted(text)} and looks like a row of totals. Remove it."
        )
