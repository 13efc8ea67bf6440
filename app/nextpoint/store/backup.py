"""Backups. Whichever database one comes from or goes to, it is a SQLite file with the same tables."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import JSON, URL, MetaData, Table, Text, cast, event, func, select, text
from sqlalchemy.types import NullType

from nextpoint.errors import Conflict, Invalid, NotFound
from nextpoint.store.database import Database, Transaction
from nextpoint.store.migrate import TABLES, Version, migrate, stored_version, upgrade
from nextpoint.store.predictions import ChunkRow

Counts = dict[str, int]
"""Rows by table."""

ROWS_AT_ONCE = 1_000
# Each may hold a few megabytes of an upload.
BINARY_ROWS_AT_ONCE = 8


def back_up(database: Database, path: Path, *, replace: bool) -> Counts:
    """Copies one moment of the database, and holds up no writer. The file appears whole or not at all."""
    if path.exists() and not replace:
        raise Conflict(f"{path} exists. Choose another file, or pass --replace.")
    if not path.parent.is_dir():
        raise NotFound(f"There is no folder {path.parent}.")
    if not database.is_postgres:
        own = Path(str(database.url.database))
        if not own.exists():
            raise NotFound(f"There is no database at {own}. Name the server's with --database.")
        if path.exists() and path.samefile(own):
            raise Invalid(f"{path} is the database itself. Choose another file.")
    with _scratch(path.parent) as draft:
        with database.read() as source, closing(_open(draft)) as copy:
            version = _version(source, "The database holds no nextpoint tables. Name the server's with --database.")
            with copy.write() as target:
                upgrade(target, version)  # As the database has it, so that the release that wrote it can restore it.
                counts = _copy(source, target, _tables(target, lambda name: name != version.table))
        with closing(sqlite3.connect(draft)) as connection:
            connection.execute("PRAGMA journal_mode=DELETE")  # One file, which a read-only disk can open.
        draft.chmod(0o600)
        draft.replace(path)
    return counts


def restore(path: Path, database: Database, *, replace: bool) -> Counts:
    """In one transaction. A backup from an earlier release is brought up to date on the way."""
    if not path.is_file():
        raise NotFound(f"There is no file {path}.")
    with _scratch(None) as draft, closing(_checked_copy(path, draft)) as copy:
        with copy.read() as source:
            _version(source, f"{path} is a SQLite file, but not a nextpoint backup.")
        migrate(copy)
        migrate(database)
        with copy.read() as source, database.write() as target:
            tables = _tables(source, lambda name: name in TABLES)
            _empty(target, tables, replace=replace)
            return _copy(source, target, tables)


@contextmanager
def _scratch(parent: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".nextpoint-", dir=parent) as folder:
        yield Path(folder, "draft.db")


def _open(path: Path) -> Database:
    return Database(URL.create("sqlite", database=str(path)).render_as_string())


def _checked_copy(path: Path, draft: Path) -> Database:
    try:
        with (
            closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as original,
            closing(sqlite3.connect(draft)) as copy,
        ):
            original.backup(copy)
            (verdict,) = copy.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise Invalid(f"{path} cannot be read as a backup: {verdict}.")
    return _open(draft)


def _version(tx: Transaction, refusal: str) -> Version:
    if version := stored_version(tx):
        return version
    raise Invalid(refusal)


def _tables(backup: Transaction, is_wanted: Callable[[str], bool]) -> list[Table]:
    """Parents first. Read from the file, since it may have an earlier schema than the declared one."""
    metadata = MetaData()

    @event.listens_for(metadata, "column_reflect")
    def keep_json_as_written(_inspector: Any, _table: Table, column: dict[str, Any]) -> None:
        column["type"] = NullType() if isinstance(column["type"], JSON) else column["type"].as_generic()

    metadata.reflect(backup.connection(), only=lambda name, _: is_wanted(name))
    return metadata.sorted_tables


def _empty(tx: Transaction, tables: list[Table], *, replace: bool) -> None:
    if tx.is_postgres:  # Nothing may be added between the look and the copy.
        names = ", ".join(f'"{table.name}"' for table in tables)
        tx.execute(text(f"LOCK TABLE {names} IN EXCLUSIVE MODE"))
    counts = {table.name: tx.scalar(select(func.count()).select_from(table)) for table in tables}
    if any(counts.values()) and not replace:
        held = ", ".join(f"{name}: {count}" for name, count in counts.items() if count)
        raise Conflict(f"The database is not empty ({held}). Restore into a new one, or pass --replace to erase it.")
    for table in reversed(tables):
        tx.execute(table.delete())


def _copy(source: Transaction, target: Transaction, tables: list[Table]) -> Counts:
    counts = dict.fromkeys((table.name for table in tables), 0)
    for table in tables:
        is_binary = table.name == ChunkRow.__tablename__
        columns = [cast(each, Text).label(each.name) if isinstance(each.type, NullType) else each for each in table.c]
        query = select(*columns).execution_options(yield_per=BINARY_ROWS_AT_ONCE if is_binary else ROWS_AT_ONCE)
        for rows in source.connection().execute(query).mappings().partitions():
            target.connection().execute(table.insert(), [dict(row) for row in rows])
            counts[table.name] += len(rows)
        if "id" in table.columns and (last := max(_last_id(source, table), _last_id(target, table))):
            _set_last_id(target, table, last)
    return counts


def _last_id(tx: Transaction, table: Table) -> int:
    """The last id that the table has handed out, since even a deleted row's is never used again."""
    if tx.is_postgres:
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:name, 'id'))"
    else:
        query = "SELECT seq FROM sqlite_sequence WHERE name = :name"
    last = tx.scalar(text(query), {"name": table.name})
    if last is None and table.autoincrement_column is not None:
        last = tx.scalar(select(func.max(table.c.id)))
    return last or 0


def _set_last_id(tx: Transaction, table: Table, last: int) -> None:
    values = {"name": table.name, "last": last}
    if tx.is_postgres:
        tx.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"), values)
    else:
        tx.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        tx.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)
