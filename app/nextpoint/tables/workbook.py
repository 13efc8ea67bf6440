"""Excel workbooks."""

import io
import itertools
import warnings
import zipfile
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import IO, Any

import numpy as np
import openpyxl
import pyarrow as pa

from nextpoint.errors import Invalid
from nextpoint.tables import layout
from nextpoint.tables.cells import as_text
from nextpoint.tables.names import fold, listed, quoted
from nextpoint.tables.number_formats import shows_percentage
from nextpoint.tables.table import Table, check_size

# Strict OOXML holds the same cells under other namespaces, which openpyxl does not know.
_STRICT = b"http://purl.oclc.org/ooxml/"
_TRANSITIONAL = {
    _STRICT + b"spreadsheetml/main": b"http://schemas.openxmlformats.org/spreadsheetml/2006/main",
    _STRICT + b"officeDocument/relationships": b"http://schemas.openxmlformats.org/officeDocument/2006/relationships",
}


def read_workbook(file: IO[bytes], sheet: str | None, expected: Collection[str]) -> Table:
    with warnings.catch_warnings():
        # About styles and extensions, which say nothing of the values.
        warnings.filterwarnings("ignore", module="openpyxl")
        book = openpyxl.load_workbook(_as_transitional(file), read_only=True, data_only=True, keep_links=False)
        chosen = _named(book.worksheets, sheet) if sheet else _holding_the_table(book.worksheets, expected)
        grid = list(_rows(chosen))
    header = layout.find_header(grid[: layout.SAMPLE_ROWS], expected)
    if header is None:
        raise Invalid(f"Sheet {quoted(chosen.title)} is empty. Send a table with a header and rows.")
    columns = itertools.zip_longest(*grid[header:], fillvalue="")
    body = [pa.array(column[1:], pa.string()) for column in columns]
    table = layout.assemble(grid, header, body, np.arange(header + 1, len(grid)) + 1, "xlsx")
    if not sheet and len(book.worksheets) > 1:
        table.notices.append(f"Sheet {quoted(chosen.title)} was read; sheet= chooses another.")
    return table


def _as_transitional(file: IO[bytes]) -> IO[bytes]:
    with zipfile.ZipFile(file) as archive:
        if not any(_STRICT in archive.read(name) for name in archive.namelist() if name.endswith(".rels")):
            return file
        with zipfile.ZipFile(translated := io.BytesIO(), "w") as copy:
            for name in set(archive.namelist()):
                part = archive.read(name)
                for strict, transitional in _TRANSITIONAL.items():
                    part = part.replace(strict, transitional)
                copy.writestr(name, part)
    return translated


def _named(sheets: list[Any], name: str) -> Any:
    for sheet in sheets:
        if fold(sheet.title) == fold(name):
            return sheet
    titles = listed([sheet.title for sheet in sheets])
    raise Invalid(f"The workbook has no sheet {quoted(name)}. Its sheets are {titles}.")


def _holding_the_table(sheets: list[Any], expected: Collection[str]) -> Any:
    def likeness(sheet: Any) -> tuple[int, bool, bool]:
        sample = list(itertools.islice(_rows(sheet), layout.SAMPLE_ROWS))
        filled = [sum(map(bool, row)) for row in sample]
        names = max((layout.names_found(row, expected) for row in sample), default=0)
        return names, sum(count > 1 for count in filled) > 1, any(filled)

    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    ranks = [likeness(sheet) for sheet in visible]
    best = [sheet for sheet, rank in zip(visible, ranks, strict=True) if rank == max(ranks)]
    if len(best) > 1 and any(max(ranks)):
        titles = listed([sheet.title for sheet in best])
        raise Invalid(f"The sheets {titles} each hold a table. Choose one with sheet=.")
    return best[0]


def _rows(sheet: Any) -> Iterator[list[str]]:
    # Some programs record a size that is too small, which would silently cut the table short.
    sheet.reset_dimensions()
    width = 0
    for count, row in enumerate(sheet.iter_rows(), 1):
        width = max(width, len(row))
        check_size(count, width)
        yield [_shown(cell) for cell in row]


def _shown(cell: Any) -> str:
    """A cell at full precision, and as a percentage if that is how its owner sees it."""
    if type(cell.value) in (int, float) and shows_percentage(cell.number_format, cell.value):
        return f"{Decimal(repr(cell.value)).scaleb(2):f}%"
    return as_text(cell.value) or ""
