"""Tables whose rows are plain dataclasses, for what every ask and tell touches.

A transaction holds the rows that it may change. Rules change them in memory, and they are written back together, so a
crowd of requests costs a few statements. A changed JSON value must be a new object.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from operator import attrgetter, is_not
from types import NoneType, UnionType
from typing import Any, Generic, TypeVar, get_args, get_origin

from sqlalchemy import BigInteger, Boolean, Column, Connection, Double, Executable, Index, Table, Text, bindparam

from nextpoint.store.base import Base, Json

Row = TypeVar("Row")
Parameters = dict[str, Any]

INSERTS_AT_ONCE = 5_000
_TYPES: dict[type, Any] = {str: Text, int: BigInteger, float: Double, bool: Boolean, dict: Json, list: Json}


class Rows(Generic[Row]):
    """The table of a dataclass. A field's column follows from its type, unless `columns` gives one under its name."""

    def __init__(
        self,
        kind: type[Row],
        name: str,
        *indexes: Index,
        columns: dict[str, Column[Any]],
        complete: Callable[[Connection, Row], None] | None = None,
        **options: Any,
    ) -> None:
        """`complete` gives each row that is read what is stored beside it."""
        declared = fields(kind)  # type: ignore[arg-type]
        by_field = {each.name: columns.get(each.name, _column(each.name, each.type)) for each in declared}
        self.table = Table(name, Base.metadata, *by_field.values(), *indexes, **options)
        self.c = self.table.c
        self.select = self.table.select()
        self.insert = self.table.insert()
        self.names = [column.name for column in self.c]
        self._make: Callable[..., Row] = kind
        self._complete = complete
        self.cells: Callable[[Row], tuple[Any, ...]] = attrgetter(*by_field)
        keys = self.table.primary_key.columns
        self.key: Callable[[Row], Any] = attrgetter(*(column.name for column in keys))
        self.key_places = {f"key_{column.name}": self.names.index(column.name) for column in keys}
        by_key = [column == bindparam(f"key_{column.name}") for column in keys]
        self.update, self.delete = self.table.update().where(*by_key), self.table.delete().where(*by_key)
        self.insert_numbered = self.insert.returning(*keys, sort_by_parameter_order=True)

    def read(self, connection: Connection, query: Executable, parameters: Parameters | None) -> list[Row]:
        rows = [self._make(*cells) for cells in connection.execute(query, parameters).all()]
        if self._complete:
            for row in rows:
                self._complete(connection, row)
        return rows


def _column(name: str, annotation: Any) -> Column[Any]:
    kinds = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    return Column(name, _TYPES[get_origin(kinds[0]) or kinds[0]], nullable=NoneType in kinds)


class NotRehearsable(Exception):
    """A rehearsal has come to a step that only the database can take."""


class Held(Generic[Row]):
    """One table's rows that a transaction has read in order to change them, or has made."""

    def __init__(self, rows: Rows[Row], connection: Connection, is_rehearsal: bool) -> None:
        self._rows, self._connection, self._is_rehearsal = rows, connection, is_rehearsal
        self.by_key: dict[Any, Row] = {}
        self._new: deque[Row] = deque()
        self._stored: dict[Any, tuple[Any, ...]] = {}
        """What the database holds, also of rows that are yet to be deleted there."""

    def load(self, query: Executable, parameters: Parameters | None = None) -> list[Row]:
        """The query sees what was last written back. Rows that are already held come as they now are."""
        found = []
        for row in self._rows.read(self._connection, query, parameters):
            key = self._rows.key(row)
            if key not in self._stored:
                self.by_key[key], self._stored[key] = row, self._rows.cells(row)
            if key in self.by_key:
                found.append(self.by_key[key])
        return found

    def add(self, row: Row) -> None:
        """For a row that has its key."""
        self.by_key[self._rows.key(row)] = row
        self._new.append(row)

    def add_numbered(self, rows: Sequence[Row]) -> None:
        """Inserts them at once, since the database gives each its `id`."""
        if not rows:
            return
        if self._is_rehearsal:
            raise NotRehearsable
        cells = [self._named(row) for row in rows]
        for each in cells:
            del each["id"]
        numbers = self._connection.execute(self._rows.insert_numbered, cells).scalars()
        for row, number in zip(rows, numbers, strict=True):
            row.id = number  # type: ignore[attr-defined]
            self.by_key[number], self._stored[number] = row, self._rows.cells(row)

    def delete(self, row: Row) -> None:
        del self.by_key[self._rows.key(row)]

    def count_new(self) -> int:
        return len(self._new)

    def write_new(self, connection: Connection, most: int) -> Iterator[tuple[Any, tuple[Any, ...]]]:
        """Inserts the earliest. They are followed further only if their keys and cells go into `_stored`."""
        new = [self._new.popleft() for _ in range(min(most, len(self._new)))]
        cells = list(map(self._rows.cells, new))
        # A column of nulls is left out, since each cell costs a few microseconds.
        columns = enumerate(zip(*cells, strict=True))
        filled = {self._rows.names[place]: place for place, column in columns if column.count(None) < len(column)}
        _run(connection, self._rows.insert, cells, filled)
        return zip(map(self._rows.key, new), cells, strict=True)

    def write_back(self, connection: Connection) -> None:
        """One statement each for the changed rows, the deleted ones and the new ones."""
        rows, stored = self._rows, self._stored
        changed, deleted = [], []
        places: set[int] = set()
        for key, before in stored.items():
            if (row := self.by_key.get(key)) is None:
                deleted.append(key)
            elif any(map(is_not, cells := rows.cells(row), before)):  # By identity, since {"a": 1} equals {"a": True}.
                changed.append(cells)
                places.update(place for place, cell in enumerate(cells) if cell is not before[place])
                stored[key] = cells
        _run(connection, rows.update, changed, rows.key_places | {rows.names[place]: place for place in places})
        _run(connection, rows.delete, [stored.pop(key) for key in deleted], rows.key_places)
        while self._new:
            stored.update(self.write_new(connection, INSERTS_AT_ONCE))

    def _named(self, row: Row) -> Parameters:
        return dict(zip(self._rows.names, self._rows.cells(row), strict=True))


def _run(connection: Connection, statement: Executable, rows: list[tuple[Any, ...]], places: dict[str, int]) -> None:
    if rows:
        connection.execute(statement, [{name: cells[place] for name, place in places.items()} for cells in rows])
