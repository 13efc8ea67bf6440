"""What becomes of the columns that the definition does not ask for."""

import numpy as np
import pyarrow as pa

from nextpoint.service.exchange.columns import Role
from nextpoint.service.exchange.outcome_columns import without_marks
from nextpoint.spec import limits
from nextpoint.tables import Column, Table, cells, plain_label
from nextpoint.tables.names import listed

# The rest is for the row's id, and for what JSON adds.
_BOOKKEEPING_BYTES = limits.METADATA_BYTES // 2


def roles(table: Table, others: list[Column], room: int, bookkeeping: list[Column] | None = None) -> dict[Role, Column]:
    """Columns of numbers are further metrics, as far as a trial has `room`, and the others go into the metadata.

    Nothing of a user's own table is dropped. A tool's, which has `bookkeeping`, may hold whole histograms.
    """
    metrics = [column for column in others if _is_metric(table, column)][: max(room, 0)]
    notes = [column for column in others if column not in metrics]
    if bookkeeping is not None:
        notes = _that_fit(table, notes + bookkeeping)
    for columns, kept_as in ((metrics, "further metrics"), (notes, "metadata")):
        if names := [column.name for column in columns if any(table.texts(column))]:
            table.notices.append(f"Kept as {kept_as}: {listed(names)}.")
    return {Role("values" if column in metrics else "metadata", column.name): column for column in metrics + notes}


def _is_metric(table: Table, column: Column) -> bool:
    if len(column.name) > limits.LABEL or table.not_numbers(without_marks(table, column)[0]).any():
        return False
    # EDBO+ rewrites this column in each round, so that a row that it is part of would not be known again.
    if column.name == "priority" and set(map(plain_label, table.distinct(column)[0])) <= {"-1", "0", "0.5", "1"}:
        return False
    return not (cells.is_text(column.values.type) or pa.types.is_floating(column.values.type)) or not np.any(
        cells.matches(column.values.cast(pa.string()), r"(?i)^[+-]?inf")
    )


def _that_fit(table: Table, columns: list[Column]) -> list[Column]:
    def size(column: Column) -> int:
        if pa.types.is_nested(column.values.type):
            return limits.METADATA_BYTES
        return len(column.name.encode()) + max((len(text.encode()) for text in table.distinct(column)[0]), default=0)

    sizes = {column: size(column) for column in columns}
    by_size = sorted(columns, key=sizes.__getitem__)
    totals = np.cumsum([sizes[column] for column in by_size])
    if dropped := [column for column, total in zip(by_size, totals, strict=True) if total > _BOOKKEEPING_BYTES]:
        table.notices.append(
            f"Left out, as too large for a trial's metadata: {listed([each.name for each in dropped])}."
        )
    return [column for column in columns if column not in dropped]
