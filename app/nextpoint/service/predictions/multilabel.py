"""Labels of rows that may have any number of classes."""

import re

import numpy as np
import pyarrow.compute as pc

from nextpoint.service.predictions.classes import match
from nextpoint.tables import Column, Table, fold
from nextpoint.tables.names import listed, quoted

_BETWEEN = re.compile(r"\s*[|;,]\s*")
_AROUND = "[](){}'\" "
_YES, _NO = {"1", "true"}, {"0", "false"}


def names_in(table: Table, column: Column) -> list[str]:
    """The distinct class names, or flags, that the cells hold."""
    return _entries(table, column, [])[0]


def read(table: Table, column: Column, classes: list[str]) -> np.ndarray:
    """Rows by classes. A cell names its classes, as a list or as `cat|dog`, or has a 0 or 1 for every class."""
    names, codes, rows = _entries(table, column, classes)
    truth = np.zeros((len(table), len(classes)), bool, order="F")
    keys = [fold(name) for name in names]
    if set(keys) <= _YES | _NO and (np.bincount(rows, minlength=len(table)) == len(classes)).all():
        truth[:] = np.array([key in _YES for key in keys])[codes].reshape(truth.shape)
        return truth
    places = match(names, classes)[codes]
    if (places < 0).any():
        unknown = dict(zip(rows[places < 0].tolist(), codes[places < 0].tolist(), strict=True))
        table.refuse_rows(
            np.isin(np.arange(len(table)), list(unknown)),
            lambda row: (column.name, f"{quoted(names[unknown[row]])} is not a class"),
            f"The classes are {listed(classes)}.",
        )
    truth[rows, places] = True
    return truth


def _entries(table: Table, column: Column, classes: list[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The distinct texts; and for every entry of every cell in turn, its index among them and its row."""
    if column.holds_lists:
        names, codes = table.distinct(Column(column.name, column.values.flatten()))
        rows = np.repeat(np.arange(len(table)), np.asarray(pc.list_value_length(column.values).fill_null(0)))
        return names, codes[codes >= 0], rows[codes >= 0]
    cells, cell_of_row = table.distinct(column)
    known, places = set(classes), dict[str, int]()
    by_cell = [[places.setdefault(name, len(places)) for name in _split(cell, known)] for cell in cells]
    by_row = [by_cell[cell] if cell >= 0 else [] for cell in cell_of_row.tolist()]
    rows = np.repeat(np.arange(len(table)), list(map(len, by_row)))
    return list(places), np.array([code for codes in by_row for code in codes], int), rows


def _split(cell: str, classes: set[str]) -> list[str]:
    """Also reads a list as Python or JSON prints it. A class's own name may hold commas or brackets."""
    parts = [part.strip() for part in cell.split("|")]
    if classes.issuperset(parts):
        return parts
    return [name for part in _BETWEEN.split(cell) if (name := part.strip(_AROUND))]
