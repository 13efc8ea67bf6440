"""The migrations build the declared tables, and what any release stored opens whole."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, create_engine, text

from nextpoint.errors import Conflict
from nextpoint.store import predictions, replies, tables, tokens  # noqa: F401  They declare the tables.
from nextpoint.store.base import Base
from nextpoint.store.database import Database
from nextpoint.store.migrate import SCRIPTS, migrate
from tests.api.calls import X, checked
from tests.servers import Server
from tests.store.record_release import RELEASED

REVISIONS = sorted(path.name.removesuffix(".json.gz") for path in RELEASED.glob("*.json.gz"))


def test_the_migrations_build_the_declared_tables(database_url):
    with closing(Database(database_url)) as database:
        migrate(database)
        migrate(database)
        with database.read() as tx:
            context = MigrationContext.configure(tx.connection(), opts={"compare_server_default": True})
            assert compare_metadata(context, Base.metadata) == []


def test_a_database_from_a_later_release_is_left_alone(database_url):
    with closing(Database(database_url)) as database:
        migrate(database)
        with database.write() as tx:
            tx.execute(text("UPDATE alembic_version SET version_num = 'future'"))
        with pytest.raises(Conflict, match="later release"):
            migrate(database)


def test_the_current_schema_has_been_recorded():
    assert ScriptDirectory(str(SCRIPTS)).get_current_head() in REVISIONS


def load(dump, revision, database_url, folder):
    path = database_url.removeprefix("sqlite:///") if database_url.startswith("sqlite") else folder / "source.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(dump)
    if database_url.startswith("sqlite"):
        return
    source, schema = create_engine(f"sqlite:///{path}"), MetaData()
    with closing(Database(database_url)) as database, source.connect() as old:
        migrate(database, revision)
        with database.write() as tx:
            schema.reflect(tx.connection(), only=lambda name, _: name != "alembic_version")
            for table in schema.sorted_tables:
                # A null left out stays SQL's, where a JSON column would store JSON's.
                for row in old.execute(table.select()).mappings():
                    tx.execute(table.insert().values({name: cell for name, cell in row.items() if cell is not None}))
                if table.autoincrement_column is not None:
                    sequence = f"pg_get_serial_sequence('{table.name}', 'id')"
                    tx.execute(text(f"SELECT setval({sequence}, max(id)) FROM {table.name}"))
    source.dispose()


def assert_holds(now, then, where):
    """Later releases may add fields."""
    if isinstance(then, dict):
        for name in then.keys() - {"advice"}:
            assert_holds(now[name], then[name], f"{where}/{name}")
    elif isinstance(then, list):
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}/{index}")
    else:
        assert now == (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then), where


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_released_database_opens_whole_and_goes_on(revision, database_url, tmp_path):
    record = json.loads(gzip.decompress((RELEASED / f"{revision}.json.gz").read_bytes()))
    load(record["dump"], revision, database_url, tmp_path)
    with Server(database_url, tmp_path, require_token=True, compute_processes=1, reserve=0) as server:
        http = server.http
        http.headers["Authorization"] = f"Bearer {record['token']}"
        for method, path, body, reply in record["replies"]:
            assert_holds(checked(http.request(method, path, json=body)), reply, path)
        for experiment in checked(http.get("/v1/experiments"))["experiments"]:
            asked = checked(http.post(f"/v1/experiments/{experiment['name']}/ask", json={"count": 3, "wait": 100}))
            assert asked["trials"][-1]["source"] in ("initial", "model")
        checked(http.post("/v1/experiments", json={"name": "deleted", "parameters": [X]}), 201)
        assert checked(http.post("/v1/experiments/deleted/ask", json={"wait": 0}))["trials"][0]["id"] == 1

        checked(http.post("/v1/experiments:import?name=copy", json=record["archive"]), 201)
        trials = next(reply for _, path, _, reply in record["replies"] if path.endswith("/tuning/trials"))
        assert_holds(checked(http.get("/v1/experiments/copy/trials")), trials, "copy")
