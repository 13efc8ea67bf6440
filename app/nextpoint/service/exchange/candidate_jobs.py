"""Reading a table of candidates, in an upload process."""

from array import array
from typing import Any

import numpy as np

from nextpoint.errors import Invalid, TooLarge
from nextpoint.spec import limits
from nextpoint.spec.predictions.files import FileOptions
from nextpoint.tables import Column, Table, fold, read_table
from nextpoint.tables.names import listed, quoted


def read(
    content: bytes, options: FileOptions, parameter: str, metrics: list[str], numbered: bool
) -> tuple[dict[str, Any], list[str]]:
    """The parameter's `values` and `descriptors`, and notices. With `numbered`, names that are numbers become so."""
    table = read_table(content, options, expected=[parameter])
    if len(table) > limits.LIBRARY or len(table.columns) > limits.DESCRIPTORS + 1:
        raise TooLarge(f"A table of candidates may have {limits.LIBRARY:,} rows and {limits.DESCRIPTORS} descriptors.")
    names = table.find(parameter) or table.columns[0]
    notices = [] if table.find(parameter) else [f"The first column, {quoted(names.name)}, names the candidates."]
    others = [column for column in table.columns if column is not names]
    results = [column for column in others if fold(column.name) in map(fold, metrics)]
    texts = [
        each for each in others if each not in results and (fold(each.name) == "id" or not table.holds_numbers(each))
    ]
    for skipped, why in ((results, "are results, which an import of observations takes"), (texts, "are ids or text")):
        if skipped:
            notices.append(f"These columns were left out, as they {why}: {listed([each.name for each in skipped])}.")
    descriptors = {each.name: _numbers(table, each) for each in others if each not in results + texts}
    return {"values": _values(table, names, numbered), "descriptors": descriptors or None}, table.notices + notices


def _values(table: Table, column: Column, numbered: bool) -> list[Any]:
    distinct, codes = table.distinct(column)
    table.refuse(codes < 0, column, "is blank, and every candidate needs a name")
    table.refuse(codes <= np.maximum.accumulate(np.r_[-1, codes[:-1]]), column, "is there twice")
    if not distinct:
        raise Invalid("The file has no candidates.")
    if numbered and not table.not_numbers(column).any():
        return [int(each) if each.is_integer() else each for each in table.numbers(column).tolist()]
    return distinct


def _numbers(table: Table, column: Column) -> "array[float]":
    numbers = table.numbers(table.column(column.name))
    table.refuse(np.isnan(numbers), column, "is no number", "Fill in every descriptor, or remove its column.")
    table.refuse(np.abs(numbers) > limits.BOUND, column, f"is beyond ±{limits.BOUND:g}")
    return array("d", numbers.tobytes())
