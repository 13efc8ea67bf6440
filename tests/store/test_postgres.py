"""PostgreSQL as operators really set it up: their own options, a pooler, few rights, an old encoding."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text

from nextpoint.errors import Invalid, Unavailable
from nextpoint.store.backup import back_up, restore
from nextpoint.store.database import Database
from nextpoint.store.migrate import migrate
from nextpoint.store.tables import RetiredNameRow
from tests.api.calls import Calls, checked
from tests.servers import Server, installed
from tests.store.releases import load

LIMITS = "lock_timeout", "idle_in_transaction_session_timeout"


def shown(url, *settings):
    with closing(Database(url)) as database, database.write() as tx:
        return [tx.scalar(text(f"SHOW {setting}")) for setting in settings]


def stored(database, name):
    with database.write() as tx:
        tx.add(RetiredNameRow(name=name, uid=name, next_trial_id=1))
    with database.read() as tx:
        return tx.get(RetiredNameRow, name).uid


def test_the_users_options_and_our_limits_both_hold(postgres, monkeypatch):
    url = postgres.new_database()
    assert shown(f"{url}?options=-cwork_mem%3D7MB", "work_mem", *LIMITS) == ["7MB", "30s", "1min"]
    monkeypatch.setenv("PGOPTIONS", "-c work_mem=9MB -c lock_timeout=5s")
    assert shown(url, "work_mem", *LIMITS) == ["9MB", "5s", "1min"]


def test_a_server_runs_through_pgbouncer_and_leaves_nothing_in_its_sessions(postgres, tmp_path):
    direct = postgres.new_database()
    load("0002", direct, tmp_path)
    with postgres.pooled(direct, installed("pgbouncer")) as url:
        assert shown(url, *LIMITS) == ["30s", "1min"]
        with Server(url, tmp_path, reserve=0) as server:
            experiment = Calls(server)
            experiment.patch(paused=True)

            def work(index):
                # Often enough that psycopg would prepare each statement.
                for step in range(12):
                    experiment.observe([{"x": index / 4, "y": step / 12}])
                    experiment.get()

            with ThreadPoolExecutor(3) as threads:
                list(threads.map(work, range(3)))
            assert experiment.counts() == {"completed": 36}
            assert checked(server.http.get("/v1/experiments/tuning"))["counts"]["completed"] > 0
        with closing(Database(url)) as database:
            counts = back_up(database, tmp_path / "backup", replace=False)
            assert restore(tmp_path / "backup", database, replace=True) == counts
        with psycopg.connect(url, autocommit=True, prepare_threshold=None) as neighbour:
            settings = "SELECT current_setting('lock_timeout'), current_setting('synchronous_commit')"
            settings += ", count(*) FROM pg_prepared_statements"
            assert {neighbour.execute(settings).fetchone() for _ in range(2)} == {("0", "on", 0)}


def test_statements_are_prepared_on_a_direct_connection(postgres):
    with closing(Database(postgres.new_database())) as database, database.read() as tx:
        counts = [tx.scalar(text("SELECT count(*) FROM pg_prepared_statements")) for _ in range(10)]
    assert counts[-1] > 0


def test_missing_rights_are_named_and_an_up_to_date_schema_needs_no_owner(postgres, name):
    url = postgres.new_database()
    with (
        psycopg.connect(url, autocommit=True) as owner,
        closing(Database(url.replace("nextpoint@", f"{name}@"))) as guest,
    ):
        owner.execute(f"CREATE ROLE {name} LOGIN")
        owner.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        with pytest.raises(Unavailable, match=r"permission denied for schema public.*needs USAGE and CREATE"):
            migrate(guest)
        with closing(Database(url)) as database:
            migrate(database)
        owner.execute(f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {name}")
        migrate(guest)
        assert stored(guest, "a") == "a"


def test_a_schema_that_is_not_there_is_named(postgres):
    with (
        closing(Database(postgres.new_database() + "?options=-csearch_path=misspelt")) as database,
        pytest.raises(Unavailable, match=r"no schema has been selected.*search_path"),
    ):
        migrate(database)


def test_a_database_without_an_encoding_keeps_any_text(postgres):
    with closing(Database(postgres.new_database("SQL_ASCII"))) as database:
        migrate(database)
        assert stored(database, "é温") == "é温"


def test_a_latin1_database_is_refused_unless_a_release_has_filled_it(postgres, tmp_path):
    url = postgres.new_database("LATIN1")
    with closing(Database(url)) as database:
        with pytest.raises(Invalid, match=r"encoding is LATIN1.*createdb"):
            migrate(database)
        load("0002", url, tmp_path)
        migrate(database)
        assert stored(database, "é") == "é"
        with pytest.raises(Invalid, match=r"cannot store this text.*LATIN1"):
            stored(database, "温")
