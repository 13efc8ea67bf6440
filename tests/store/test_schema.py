"""The migrations build the declared tables, and what any release stored opens whole."""

from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from nextpoint.errors import Conflict
from nextpoint.store.base import Base
from nextpoint.store.database import Database
from nextpoint.store.migrate import SCRIPTS, VERSION_TABLE, migrate
from tests.api.calls import X, bowl, checked
from tests.servers import Server
from tests.store.releases import RECORDS, load


def test_the_migrations_build_the_declared_tables(database_url):
    with closing(Database(database_url)) as database:
        migrate(database)
        migrate(database)
        with database.read() as tx:
            options = {"compare_server_default": True, "version_table": VERSION_TABLE}
            context = MigrationContext.configure(tx.connection(), opts=options)
            assert compare_metadata(context, Base.metadata) == []


def test_a_database_from_a_later_release_is_left_alone(database_url):
    with closing(Database(database_url)) as database:
        migrate(database)
        with database.write() as tx:
            tx.execute(text("UPDATE nextpoint_version SET version_num = 'future'"))
        with pytest.raises(Conflict, match="later release"):
            migrate(database)


def test_the_current_schema_has_been_recorded():
    assert ScriptDirectory(str(SCRIPTS)).get_current_head() in RECORDS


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


@pytest.mark.parametrize("name", RECORDS)
def test_a_released_database_opens_whole_and_goes_on(name, database_url, tmp_path):
    record = load(name, database_url, tmp_path)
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


def test_every_kind_of_model_that_a_release_stored_is_read_and_goes_on(tmp_path):
    record = load("models/0002", url := f"sqlite:///{tmp_path}/nextpoint.db", tmp_path)
    with Server(url, tmp_path, compute_processes=1, reserve=0) as server:
        for method, path, _, reply in record["replies"]:
            now = checked(server.http.request(method, path))
            # Leave-one-out scores come from a fresh fit, since the stored one has another layout.
            for calibration in reply.get("calibration", {}).values():
                del calibration["leave_one_out"]
            assert_holds(now, reply, path)
        for path in (path.removesuffix("/model") for _, path, *_ in record["replies"] if path.endswith("/model")):
            running = checked(server.http.get(f"{path}/trials", params={"state": "running"}))["trials"][0]
            point = running["parameters"]
            (predicted,) = checked(server.http.post(f"{path}/predict", json={"points": [point]}))["predictions"]
            assert predicted["value"]["mean"] == pytest.approx(bowl(point), abs=3), path
            values = {"value": bowl(point), "b": point["x"], "c": point["y"]}
            checked(server.http.post(f"{path}/trials/{running['id']}/tell", json={"values": values, "cost": 1}))
            (trial,) = checked(server.http.post(f"{path}/ask", json={"wait": 100}))["trials"]
            assert (trial["source"], trial["stale"]) == ("model", False), path
