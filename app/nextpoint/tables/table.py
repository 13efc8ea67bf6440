"""A file that has been read: named columns, and the row numbers that its owner sees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextpoint.errors import Fault, Invalid, TooLarge, pointer
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.files import DecimalMark, Format
from nextpoint.tables import cells
from nextpoint.tables.cells import Percent
from nextpoint.tables.names import fold, listed, quoted, tidy
from nextpoint.tables.writer import unescape

_FAULTS_LISTED = 100
_FAULTS_SPELLED_OUT = 5


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: pa.Array

    @property
    def holds_lists(self) -> bool:
        return cells.is_list(self.values.type)

    def where(self, kept: Sequence[bool] | np.ndarray) -> "Column":
        """The column with its other cells blank."""
        return Column(self.name, self.values.take(pa.array(np.arange(len(kept)), mask=~np.asarray(kept, bool))))


@dataclass(eq=False)
class Table:
    columns: list[Column]
    row_numbers: np.ndarray
    """As a spreadsheet shows them; in JSON Lines the line; otherwise the position, from 1."""
    format: Format
    notices: list[str] = field(default_factory=list)
    """What was skipped or assumed. Pass these on to the user."""
    aside: dict[str, list[str]] = field(default_factory=dict)
    """The arrays that `read_table` was told are not columns."""
    decimal: DecimalMark | None = None
    sent_as_arrays: bool = False
    """A JSON object of arrays: more a request body than a file, so a key that nobody reads is a mistake."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, name: str) -> Column | None:
        """The column of this name; failing that, the one that differs only in letter case or spacing."""
        near = self._by_folded_name.get(fold(name), [])
        found = [column for column in near if column.name == tidy(name)] or near
        if len(found) > 1:
            raise Invalid(f"{len(found)} columns are named {quoted(name)}. Rename or remove all but one.")
        return found[0] if found else None

    def column(self, name: str) -> Column:
        if column := self.find(name):
            return column
        raise Invalid(f"The file has no column {quoted(name)}. Its columns are {listed(self.names)}.")

    def numbers(self, column: Column, percent: Percent = "as_written") -> np.ndarray:
        """Finite floats, with NaN where a cell is blank or says NA. Anything else is refused by row."""
        values = self.check_single(column)
        if cells.is_number(values.type):
            numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        else:
            numbers = self._parse(column, percent)
        self.refuse(np.isinf(numbers), column, "is not a finite number")
        return numbers

    def texts(self, column: Column) -> list[str | None]:
        """Each cell's text, trimmed, with None where it is blank."""
        distinct, codes = self.distinct(column)
        return [None if code < 0 else distinct[code] for code in codes.tolist()]

    def distinct(self, column: Column) -> tuple[list[str], np.ndarray]:
        """The distinct texts in order of appearance, and each row's index among them, or -1 where blank."""
        values = self.check_single(column)
        if pa.types.is_floating(values.type) and values.type != pa.float64():
            # By way of text, a single-precision 0.1 stays 0.1.
            values = values.cast(pa.string()).cast(pa.float64())
        encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
        positions: dict[str, int] = {}
        codes = []
        for value in encoded.dictionary.to_pylist():
            text = tidy(cells.as_text(value) or "")
            text = unescape(text) if self.format == "csv" else text
            codes.append(positions.setdefault(text, len(positions)) if text else -1)
        indices = np.asarray(encoded.indices.cast(pa.int32()).fill_null(-1))
        return list(positions), np.array([*codes, -1], np.int32)[indices]

    def matrix(self, column: Column, percent: Percent = "as_written") -> np.ndarray:
        """The numbers of a column that holds one list per row."""
        lengths = np.asarray(pc.list_value_length(column.values).fill_null(0))
        present = lengths > 0
        width = int(lengths[present.argmax()])
        check_size(len(self), width)
        self.refuse(present & (lengths != width), column, f"does not have {width} values as the first does")
        entries = Column(column.name, column.values.flatten())
        flat = Table([entries], np.repeat(self.row_numbers[present], width), self.format, decimal=self.decimal)
        numbers = flat.numbers(entries, percent).reshape(present.sum(), width)
        if present.all():
            return numbers
        matrix = np.full((len(self), width), np.nan)
        matrix[present] = numbers
        return matrix

    def holds_numbers(self, column: Column) -> bool:
        """Whether most of the column's first filled cells are numbers."""
        values = column.values[:200]
        if cells.is_text(values.type):
            parsed = cells.parse_numbers(values, "as_written", None, set())
            return bool(np.isfinite(parsed.values).sum() > parsed.unreadable.sum())
        return cells.is_number(values.type)

    def has_numbers(self, column: Column) -> bool:
        """Whether any cell is a number."""
        if pa.types.is_nested(column.values.type):
            return False
        return any(compress(self.texts(column), ~self.not_numbers(column)))

    def not_numbers(self, column: Column) -> np.ndarray:
        """Which cells are neither numbers nor blank."""
        if cells.is_number(column.values.type):
            return np.zeros(len(self), bool)
        if cells.is_text(column.values.type):  # Most columns need no tidying, which is slow.
            wrong = cells.parse_numbers(column.values, "as_written", self.decimal, set()).unreadable
            if not wrong.any():
                return wrong
        text = pa.array(self.texts(column), pa.string())
        return cells.parse_numbers(text, "as_written", self.decimal, set()).unreadable

    def replace(self, column: Column, texts: Sequence[str | None]) -> Column:
        """Gives the column other cells."""
        self.columns[self.columns.index(column)] = new = Column(column.name, pa.array(texts, pa.string()))
        self.__dict__.pop("_by_folded_name", None)
        return new

    def check_single(self, column: Column) -> pa.Array:
        if pa.types.is_nested(column.values.type):
            raise Invalid(f"Column {quoted(column.name)} holds lists or objects, where single values belong.")
        return column.values

    def shown(self, column: Column, index: int) -> str:
        return cells.as_text(column.values[index].as_py()) or ""

    def refuse(self, wrong: np.ndarray, column: Column, why: str, advice: str = "") -> None:
        """If any row is `wrong`, raise an error of the form: row 7, column "p": "x" `why`."""
        self.refuse_rows(wrong, lambda index: (column.name, f"{quoted(self.shown(column, index))} {why}"), advice)

    def refuse_rows(self, wrong: np.ndarray, describe: Callable[[int], tuple[str, str]], advice: str = "") -> None:
        """Like `refuse`, where `describe` gives the column's name and the reason for a row's index."""
        if not wrong.any():
            return
        indices = np.flatnonzero(wrong)
        faults = []
        for index in indices[:_FAULTS_LISTED].tolist():
            row, (name, why) = int(self.row_numbers[index]), describe(index)
            faults.append(Fault(pointer("rows", row, name), f"row {row}, column {quoted(name)}: {why}"))
        detail = "; ".join(fault.detail for fault in faults[:_FAULTS_SPELLED_OUT])
        if len(indices) > _FAULTS_SPELLED_OUT:
            detail += f"; and {len(indices) - _FAULTS_SPELLED_OUT:,} more"
        raise Invalid(f"In {detail}. {advice}".strip(), faults)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[Column]]:
        index: dict[str, list[Column]] = {}
        for column in self.columns:
            index.setdefault(fold(column.name), []).append(column)
        return index

    @cached_property
    def _doubtful_marks(self) -> set[DecimalMark]:
        """The marks that could be grouping thousands, going by the file's other numbers."""
        if self.decimal:
            return set()
        marks = cells.marks_in_use(c.values for c in self.columns if cells.is_text(c.values.type))
        if self.format != "csv":
            # Stored numbers have a point wherever they were typed, so they say nothing about the text.
            return set() if "comma" in marks else {"comma"}
        return {"point"} if marks == {"comma"} else {"comma"}

    def _parse(self, column: Column, percent: Percent) -> np.ndarray:
        if cells.is_text(column.values.type):
            parsed = cells.parse_numbers(column.values, percent, self.decimal, self._doubtful_marks)
        else:
            distinct, codes = self.distinct(column)
            text = pa.array([*distinct, None], pa.string())
            parts = cells.parse_numbers(text, percent, self.decimal, self._doubtful_marks)
            parsed = cells.Parsed(*(part[codes] for part in parts))
        self.refuse(parsed.unreadable, column, "is not a number")
        self.refuse(
            parsed.ambiguous,
            column,
            "may have a decimal mark or a thousands separator",
            "Say which mark is the decimal one with decimal=point or decimal=comma.",
        )
        return parsed.values


def check_size(rows: int, columns: int) -> None:
    for count, limit, what in (
        (rows, limits.ROWS, "rows"),
        (columns, limits.COLUMNS, "columns"),
        (rows * columns, limits.CELLS, "cells"),
    ):
        if count > limit:
            raise TooLarge(f"The file has more than {limit:,} {what}. Send a part of it.")


def check_bytes(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise TooLarge(f"{what} is larger than {limit // 2**20:,} MiB. Send a part of it, or use Parquet.")
