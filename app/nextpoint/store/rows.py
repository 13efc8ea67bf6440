"""Tables whose rows are plain dataclasses, for what every ask and tell touches.

A transaction holds the rows that it may change. Rules change them in memory, and they are written back together, so a
crowd of requests costs a few statements. A changed JSON value must be a new object.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from operator import attrgetter, is_not
from types import NoneType, UnionType
from typing import Any, Generic, TypeVar, get_args, get_origin

from sqlalchemy import BigInteger, Boolean, Column, Connection, Double, Executable, Index, Table, Text, bindparam

from nextpoint.store.base import Base, Json

Row = TypeVar("Row")
Parameters = dict[str, Any]

_TYPES: dict[type, Any] = {str: Text, int: BigInteger, float: Double, bool: Boolean, dict: Json, list: Json}


class Rows(Generic[Row]):
    """The table of a dataclass. A field's column follows from its type, unless `columns` gives one under its name."""

    def __init__(
        self, kind: type[Row], name: str, *indexes: Index, columns: dict[str, Column[Any]], **options: Any
    ) -> None:
        declared = fields(kind)  # type: ignore[arg-type]
        by_field = {each.name: columns.get(each.name, _column(each.name, each.type)) for each in declared}
        self.table = Table(name, Base.metadata, *by_field.values(), *indexes, **options)
        self.c = self.table.c
        self.select = self.table.select()
        self.insert = self.table.insert()
        self.names = [column.name for column in self.c]
        self.make: Callable[..., Row] = kind
        self.cells: Callable[[Row], tuple[Any, ...]] = attrgetter(*by_field)
        keys = self.table.primary_key.columns
        self.key: Callable[[Row], Any] = attrgetter(*(column.name for column in keys))
        self.key_places = {f"key_{column.name}": self.names.index(column.name) for column in keys}
        by_key = [column == bindparam(f"key_{column.name}") for column in keys]
        self.update, self.delete = self.table.update().where(*by_key), self.table.delete().where(*by_key)
        self.insert_numbered = self.insert.returning(*keys, sort_by_parameter_order=True)


def _column(name: str, annotation: Any) -> Column[Any]:
    kinds = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    return Column(name, _TYPES[get_origin(kinds[0]) or kinds[0]], nullable=NoneType in kinds)


class Held(Generic[Row]):
    """One table's rows that a transaction has read in order to change them, or has made."""

    def __init__(self, rows: Rows[Row], connection: Connection) -> None:
        self._rows, self._connection = rows, connection
        self.by_key: dict[Any, Row] = {}
        self._stored: dict[Any, tuple[Any, ...]] = {}
        """What the database holds, also of rows that are yet to be deleted there."""

    def load(self, query: Executable, parameters: Parameters | None = None) -> list[Row]:
        """The query sees what was last written back. Rows that are already held come as they now are."""
        found = []
        for cells in self._connection.execute(query, parameters).all():
            row = self._rows.make(*cells)
            key = self._rows.key(row)
            if key not in self._stored:
                self.by_key[key], self._stored[key] = row, self._rows.cells(row)
            if key in self.by_key:
                found.append(self.by_key[key])
        return found

    def add(self, row: Row) -> None:
        """For a row that has its key."""
        self.by_key[self._rows.key(row)] = row

    def add_numbered(self, rows: Sequence[Row]) -> None:
        """Inserts them at once, since the database gives each its `id`."""
        if not rows:
            return
        cells = [self._named(row) for row in rows]
        for each in cells:
            del each["id"]
        numbers = self._connection.execute(self._rows.insert_numbered, cells).scalars()
        for row, number in zip(rows, numbers, strict=True):
            row.id = number  # type: ignore[attr-defined]
            self.by_key[number], self._stored[number] = row, self._rows.cells(row)

    def delete(self, row: Row) -> None:
        del self.by_key[self._rows.key(row)]

    def write_back(self) -> None:
        """At most one statement each for the new rows, the changed ones and the deleted ones."""
        rows, stored = self._rows, self._stored
        new: list[Parameters] = []
        changed: list[tuple[Any, ...]] = []
        places: set[int] = set()
        for key, row in self.by_key.items():
            cells, before = rows.cells(row), stored.get(key)
            if before is None:
                new.append(self._named(row))
            elif any(map(is_not, cells, before)):  # By identity, since {"a": 1} equals {"a": True}.
                changed.append(cells)
                places.update(place for place, cell in enumerate(cells) if cell is not before[place])
            stored[key] = cells
        deleted = [stored.pop(key) for key in stored.keys() - self.by_key.keys()]
        if new:
            self._connection.execute(rows.insert, new)
        self._run(rows.update, changed, rows.key_places | {rows.names[place]: place for place in places})
        self._run(rows.delete, deleted, rows.key_places)

    def _named(self, row: Row) -> Parameters:
        return dict(zip(self._rows.names, self._rows.cells(row), strict=True))

    def _run(self, statement: Executable, rows: Iterable[tuple[Any, ...]], places: dict[str, int]) -> None:
        if parameters := [{name: cells[place] for name, place in places.items()} for cells in rows]:
            self._connection.execute(statement, parameters)
