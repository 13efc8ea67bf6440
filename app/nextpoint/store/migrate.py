"""Bringing a database up to this release's schema. Other applications may keep their tables in it too."""

from pathlib import Path
from typing import NamedTuple

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random

from nextpoint.errors import Conflict, Invalid, Unavailable
from nextpoint.store import predictions, replies, tables, tokens  # noqa: F401  They declare the tables.
from nextpoint.store.base import Base
from nextpoint.store.database import Database, Transaction

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the migrations inside the package; a checkout keeps them at its top.
SCRIPTS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").exists() else _PACKAGE.parents[1] / "migrations"
TABLES = frozenset(Base.metadata.tables)
VERSION_TABLE = "nextpoint_version"
# Alembic's default, which the first release used.
SHARED_VERSION_TABLE = "alembic_version"
# The revision there may be another application's, even under one of our numbers, so these tables decide.
_FIRST_TABLES = {"experiments", "retired_names", "demands", "suggestions"}


class Version(NamedTuple):
    revision: str
    table: str = VERSION_TABLE
    """Where the revision is kept."""


def stored_version(tx: Transaction) -> Version | None:
    """None for a database without nextpoint's tables."""
    if revision := _context(tx).get_current_revision():
        if revision not in {script.revision for script in ScriptDirectory(SCRIPTS).walk_revisions()}:
            raise Conflict(f"The database has schema {revision}, which is from a later release. Upgrade nextpoint.")
        return Version(revision)
    present = set(inspect(tx.connection()).get_table_names())
    if present >= _FIRST_TABLES:
        return Version("0002" if "blob_chunks" in present else "0001", SHARED_VERSION_TABLE)
    return None


# Two processes that switch a new SQLite file to WAL at once do not wait for each other.
@retry(retry=retry_if_exception_type(Unavailable), stop=stop_after_attempt(4), wait=wait_random(0.1, 0.5), reraise=True)
def migrate(database: Database) -> None:
    """Upgrades in one transaction. Replicas that start together take turns."""
    with database.write() as tx:
        tx.lock_key("migrate")
        version = stored_version(tx)
        if version is None:
            _check_encoding(tx)
            _check_names_are_free(tx)
        elif version.table == SHARED_VERSION_TABLE:
            _move_version(tx, version.revision)
        upgrade(tx, Version("head"))


def upgrade(tx: Transaction, version: Version) -> None:
    config = Config(attributes={"connection": tx.connection(), "version_table": version.table})
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    command.upgrade(config, version.revision)


def _context(tx: Transaction) -> MigrationContext:
    return MigrationContext.configure(tx.connection(), opts={"version_table": VERSION_TABLE})


def _move_version(tx: Transaction, revision: str) -> None:
    """No script in `migrations/` can do this, since Alembic reads the table to choose the scripts."""
    _context(tx).stamp(ScriptDirectory(SCRIPTS), revision)
    if inspect(tx.connection()).has_table(SHARED_VERSION_TABLE):
        ours = tx.connection().execute(
            text(f"DELETE FROM {SHARED_VERSION_TABLE} WHERE version_num = :revision"), {"revision": revision}
        )
        if ours.rowcount and not tx.scalar(text(f"SELECT count(*) FROM {SHARED_VERSION_TABLE}")):
            tx.execute(text(f"DROP TABLE {SHARED_VERSION_TABLE}"))


def _check_encoding(tx: Transaction) -> None:
    # SQL_ASCII keeps whatever bytes it is sent, and so holds UTF-8 too.
    if tx.is_postgres and (encoding := tx.scalar(text("SHOW server_encoding"))) not in ("UTF8", "SQL_ASCII"):
        raise Invalid(
            f"The database's encoding is {encoding}, which cannot hold all text. "
            "Make one with `createdb --encoding UTF8 --template template0 NAME`."
        )


def _check_names_are_free(tx: Transaction) -> None:
    schema = tx.scalar(text("SELECT current_schema()")) if tx.is_postgres else None
    if taken := sorted(TABLES.intersection(inspect(tx.connection()).get_table_names(schema))):
        # A schema named after the user would come first for that user's other applications too.
        way_out = (
            "a schema of its own: CREATE SCHEMA nextpoint_data, "
            "and add ?options=-csearch_path=nextpoint_data to the URL"
            if tx.is_postgres
            else "a file of its own"
        )
        raise Conflict(
            f"Another application's tables have names that nextpoint needs: {', '.join(taken)}. "
            f"Give nextpoint {way_out}."
        )
