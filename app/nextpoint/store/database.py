"""Connections and transactions, alike on SQLite and PostgreSQL."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any, TypeVar

from pydantic_core import from_json, to_json
from sqlalchemy import URL, Connection, Engine, Executable, create_engine, event, exc, make_url, text
from sqlalchemy.orm import Session

from nextpoint.errors import Invalid, NextpointError, Unavailable
from nextpoint.store.lookups import Lookups
from nextpoint.store.rows import Held, Parameters, Row, Rows

T = TypeVar("T")
BUSY_SECONDS = 30
POSTGRES_WRITERS = 8
READERS = 4
_CLOCK = text("SELECT extract(epoch FROM clock_timestamp())")
_LOCK = text(f"{_CLOCK.text} FROM pg_advisory_xact_lock(CAST(:number AS bigint))")
# A frozen replica must not hold the others up for ever. A limit that the operator has set stays.
_LIMIT = "CASE current_setting('{0}') WHEN '0' THEN set_config('{0}', '{1}s', true) END"
_LOCK_LIMIT = _LIMIT.format("lock_timeout", BUSY_SECONDS)
_IDLE_LIMIT = _LIMIT.format("idle_in_transaction_session_timeout", 60)
_NO_FLUSH = "set_config('synchronous_commit', 'off', true)"
_NO_RIGHT, _NO_SCHEMA, _UNTRANSLATABLE = "42501", "3F000", "22P05"


def _as_json(value: Any) -> str:
    """Several times faster than the standard library, which is asked only to refuse what is not finite."""
    text = to_json(value, ensure_ascii=True).decode()
    return json.dumps(value, allow_nan=False) if "NaN" in text or "Infinity" in text else text


_JSON: dict[str, Any] = {"json_serializer": _as_json, "json_deserializer": from_json}


class Transaction(Session):
    """A session that lasts one transaction, and remembers whom to wake once it has committed."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, expire_on_commit=False, join_transaction_mode="control_fully")
        self.link = connection
        """Runs a statement without first writing back what has changed, as `execute` does."""
        self.is_postgres = connection.dialect.name == "postgresql"
        self.is_rehearsal = False
        """Its changes stay in memory, for another transaction to write back."""
        self._kept: dict[Hashable, Any] = {}
        self._held: dict[Rows[Any], Held[Any]] = {}
        self.expected_trials: list[int] = []
        """The ids that its steps are about to ask for, which one query then reads."""
        self.due: set[str] = set()
        """Experiments that need a round of model work."""
        self.changed: dict[str, int] = {}
        """Experiments whose waiting asks should look again, with their new signal."""
        self.passed_over: set[int] = set()
        """The demands for which that signal holds no news."""

    @cached_property
    def now(self) -> float:
        """Seconds since the epoch by the database's clock, which all replicas share."""
        if self.is_postgres:
            return float(self.link.execute(_CLOCK).scalar_one())
        return time.time()

    def lock_key(self, key: str) -> None:
        """Holds off other writers that lock the same key, for a row that may not exist yet."""
        if self.is_postgres:  # SQLite has one writer anyway.
            number = int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest(), signed=True)
            locked_at = self.kept((_LOCK, key), lambda: self.link.execute(_LOCK, {"number": number}).scalar_one())
            vars(self).setdefault("now", float(locked_at))

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """Made once in a transaction, however many requests share it."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def held(self, rows: Rows[Row]) -> Held[Row]:
        if rows not in self._held:
            self._held[rows] = Held(rows, self.link, self.is_rehearsal)
        return self._held[rows]

    def fetch(self, rows: Rows[Row], query: Executable, parameters: Parameters | None = None) -> list[Row]:
        """Rows for reading: a change to one is not stored."""
        self.flush()
        return rows.read(self.link, query, parameters)

    def flush(self, objects: Sequence[Any] | None = None) -> None:
        if not self.is_rehearsal:
            self.write_back(self.link)
        super().flush(objects)

    def write_back(self, connection: Connection) -> None:
        for held in self._held.values():
            held.write_back(connection)

    def close(self) -> None:
        self._kept.clear()
        super().close()


class Database:
    def __init__(self, url: str) -> None:
        self.url = _checked_url(url)
        self.is_postgres = self.url.get_backend_name() == "postgresql"
        self.writers = POSTGRES_WRITERS if self.is_postgres else 1
        make_engine = _postgres_engine if self.is_postgres else _sqlite_engine
        self._writer = make_engine(self.url, self.writers, writes=True)
        self._reader = make_engine(self.url, READERS, writes=False)
        self.lookups = Lookups(self._reader)

    def read(self) -> AbstractContextManager[Transaction]:
        """A transaction that sees one consistent moment, and blocks no writer."""
        return _transaction(self._reader, durable=True)

    def write(self, *, durable: bool = True) -> AbstractContextManager[Transaction]:
        """Commits on leaving. `durable=False` skips the disk flush, for work that a crash may lose and redo."""
        return _transaction(self._writer, durable=durable)

    def close(self) -> None:
        self.lookups.close()
        self._reader.dispose()
        self._writer.dispose()


@contextmanager
def _transaction(engine: Engine, *, durable: bool) -> Iterator[Transaction]:
    try:
        with engine.connect() as connection:
            connection.execution_options(durable=durable).begin()
            with Transaction(connection) as transaction:
                transaction.connection()
                yield transaction
                transaction.flush()
                transaction.commit()
    except (exc.DBAPIError, exc.TimeoutError) as error:
        if explained := _explained(error):
            raise explained from error
        raise


def _explained(error: exc.SQLAlchemyError) -> NextpointError | None:
    """None for an error that only a change to the code can mend."""
    original = getattr(error, "orig", "every connection is busy")
    cause, code = str(original).partition("\n")[0], getattr(original, "sqlstate", None)
    if code in (_NO_RIGHT, _NO_SCHEMA):
        return Unavailable(
            f"The database refused ({cause}). Its user needs USAGE and CREATE on the first schema of its "
            "search_path, and should own nextpoint's tables."
        )
    if code == _UNTRANSLATABLE:
        return Invalid(f"The database cannot store this text ({cause}). Restore a backup of it into one in UTF8.")
    if getattr(original, "sqlite_errorname", None) in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
        return Unavailable(f"The database file cannot be read ({cause}). Name another, or restore a backup.")
    if isinstance(error, exc.OperationalError | exc.InterfaceError | exc.InternalError | exc.TimeoutError):
        return Unavailable(f"The database is unavailable ({cause}). Try again shortly.")
    return None


def _checked_url(url: str) -> URL:
    forms = "use sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        raise Invalid(f"The database is not given as a URL; {forms}.") from None
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise Invalid(f"The database {parsed.render_as_string()} is not supported; {forms}.")
    return parsed


def _sqlite_engine(url: URL, connections: int, *, writes: bool) -> Engine:
    # Writers queue for the pool's one connection, which is quicker and fairer than SQLite's sleeping busy handler.
    engine = create_engine(
        url,
        pool_size=connections,
        max_overflow=0 if writes else 16,
        pool_timeout=BUSY_SECONDS,
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
        **_JSON,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA journal_mode=WAL" if writes else "PRAGMA query_only=ON")
        connection.execute("PRAGMA foreign_keys=ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        flush = "FULL" if connection.get_execution_options()["durable"] else "NORMAL"
        if writes and connection.info.get("flush") != flush:
            connection.exec_driver_sql(f"PRAGMA synchronous={flush}")
            connection.info["flush"] = flush
        # A deferred transaction that reads and then writes fails at once, whatever the busy timeout.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine


def _postgres_engine(url: URL, connections: int, *, writes: bool) -> Engine:
    """Settings last one transaction, since a pooler such as PgBouncer may give the next one another session."""
    # A vanished server must cost seconds, not the kernel's quarter of an hour.
    timeouts = {
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT") or "5",
        "tcp_user_timeout": "15000",
        "keepalives_idle": "10",
    }
    try:
        engine = create_engine(
            url.set(query=timeouts | dict(url.query)),
            connect_args={"client_encoding": "utf8"},
            pool_size=connections,
            max_overflow=2,
            pool_timeout=BUSY_SECONDS,
            pool_pre_ping=True,
            isolation_level="READ COMMITTED" if writes else "REPEATABLE READ",
            **_JSON,
        )
    except ImportError:
        raise Invalid("PostgreSQL needs psycopg: install nextpoint with its `postgres` extra.") from None

    @event.listens_for(engine, "connect", insert=True)
    def prepare_only_without_a_pooler(connection: Any, _: Any) -> None:
        # A pooler greets its clients with a process id of its own making.
        if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
            connection.prepare_threshold = None
        connection.rollback()

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        settings = [_LOCK_LIMIT, _IDLE_LIMIT] if writes else [_LOCK_LIMIT]
        if not connection.get_execution_options()["durable"]:
            settings.append(_NO_FLUSH)
        connection.exec_driver_sql(f"SELECT {', '.join(settings)}")

    return engine
