"""One row by one statement, straight through the driver. A transaction costs twenty times as much as such a read."""

from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cache
from typing import Any

from sqlalchemy import Dialect, Engine, Select, exc

Cells = tuple[Any, ...]
Query = Select[*Cells]


class Failed(Exception):
    """Whatever the cause. A transaction waits, reconnects and explains."""


@cache
def _compiled(query: Query, dialect: Dialect) -> Any:
    return query.compile(dialect=dialect)


class Lookups:
    """Queries are made once, and take all their values as parameters. Cells are as the driver gives them."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._errors = engine, (engine.dialect.loaded_dbapi.Error, exc.SQLAlchemyError)
        self._own: Any = None

    def on_sqlite(self, query: Query, values: Mapping[str, Any]) -> Cells | None:
        """Never waits for a lock, and so suits the event loop. Only one thread may call it."""
        compiled = _compiled(query, self._engine.dialect)
        try:
            if self._own is None:
                self._own = self._engine.raw_connection()
                self._own.detach()
                self._own.execute("PRAGMA busy_timeout=0")
            # Reading to the end is what ends the snapshot.
            rows = self._own.execute(compiled.string, [values[name] for name in compiled.positiontup]).fetchall()
        except self._errors:
            self.close()
            raise Failed from None
        return rows[0] if rows else None

    def on_postgres(self, query: Query, values: Mapping[str, Any]) -> Cells | None:
        text = _compiled(query, self._engine.dialect).string
        try:
            with closing(self._engine.raw_connection()) as pooled:
                connection: Any = pooled.driver_connection
                try:
                    connection.autocommit = True
                    found = connection.execute(text, values).fetchone()
                    connection.autocommit = False
                except BaseException:
                    pooled.invalidate()
                    raise
                return found
        except self._errors:
            raise Failed from None

    def close(self) -> None:
        if self._own is not None:
            with suppress(*self._errors):
                self._own.close()
            self._own = None
