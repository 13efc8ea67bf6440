"""Bringing a database up to this release's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random

from nextpoint.errors import Conflict, Unavailable
from nextpoint.store.database import Database

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the migrations inside the package; a checkout keeps them at its top.
SCRIPTS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").exists() else _PACKAGE.parents[1] / "migrations"


# Two processes that switch a new SQLite file to WAL at once do not wait for each other.
@retry(retry=retry_if_exception_type(Unavailable), stop=stop_after_attempt(4), wait=wait_random(0.1, 0.5), reraise=True)
def migrate(database: Database, revision: str = "head") -> None:
    """Upgrades in one transaction. Replicas that start together take turns."""
    config = Config()
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with database.write() as tx:
        tx.lock_key("migrate")
        config.attributes["connection"] = tx.connection()
        current = MigrationContext.configure(tx.connection()).get_current_revision()
        if current is not None and current not in known:
            raise Conflict(f"The database has schema {current}, which is from a later release. Upgrade nextpoint.")
        command.upgrade(config, revision)
