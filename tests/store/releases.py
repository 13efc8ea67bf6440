"""The databases that releases wrote."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import MetaData, create_engine, text

from nextpoint.store.database import Database
from nextpoint.store.migrate import stored_version, upgrade

RELEASED = Path(__file__).parent / "released"
RECORDS = sorted(path.name.removesuffix(".json.gz") for path in RELEASED.glob("*.json.gz"))


def load(name, database_url, folder):
    """Makes the database as its release left it, and returns the record."""
    record = json.loads(gzip.decompress((RELEASED / f"{name}.json.gz").read_bytes()))
    path = database_url.removeprefix("sqlite:///") if database_url.startswith("sqlite") else folder / "source.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(record["dump"])
    if not database_url.startswith("sqlite"):
        _copy_to_postgres(f"sqlite:///{path}", database_url)
    return record


def _copy_to_postgres(sqlite_url, postgres_url):
    with closing(Database(sqlite_url)) as database, database.read() as tx:
        version = stored_version(tx)
    source, schema = create_engine(sqlite_url), MetaData()
    with closing(Database(postgres_url)) as database, database.write() as tx, source.connect() as old:
        upgrade(tx, version)
        schema.reflect(tx.connection(), only=lambda name, _: name != version.table)
        for table in schema.sorted_tables:
            # A null left out stays SQL's, where a JSON column would store JSON's.
            for row in old.execute(table.select()).mappings():
                tx.execute(table.insert().values({name: cell for name, cell in row.items() if cell is not None}))
            if table.autoincrement_column is not None:
                sequence = f"pg_get_serial_sequence('{table.name}', 'id')"
                tx.execute(text(f"SELECT setval({sequence}, max(id)) FROM {table.name}"))
    source.dispose()
