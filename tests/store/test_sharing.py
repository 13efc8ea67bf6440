"""Other applications keep their tables, and their Alembic revision, in the same database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import optuna
import pytest
from sqlalchemy import inspect, text

from nextpoint.errors import Conflict
from nextpoint.store.backup import back_up, restore
from nextpoint.store.database import Database
from nextpoint.store.migrate import TABLES, VERSION_TABLE, migrate
from tests.store.releases import load

# As Alembic makes it. On PostgreSQL the key's name must be free too.
ALEMBICS_TABLE = (
    "CREATE TABLE alembic_version (version_num VARCHAR(32), CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num))"
)


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as opened:
        yield opened


def run(database, *statements):
    with database.write() as tx:
        for statement in statements:
            tx.execute(text(statement))


def column(database, query):
    with database.read() as tx:
        return sorted(tx.scalars(text(query)))


def table_names(database):
    with database.read() as tx:
        return set(inspect(tx.connection()).get_table_names())


def trial_points(database):
    return column(database, "SELECT CAST(parameters AS TEXT) FROM trials")


def test_replicas_that_start_together_move_the_releases_revision_once(database, database_url, tmp_path):
    load("0002", database_url, tmp_path)
    assert column(database, "SELECT version_num FROM alembic_version") == ["0002"]
    before = trial_points(database)

    def start(_):
        with closing(Database(database_url)) as own:
            migrate(own)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(start, range(3)))
    assert table_names(database) == TABLES | {VERSION_TABLE}
    assert len(column(database, "SELECT version_num FROM nextpoint_version")) == 1
    assert trial_points(database) == before != []
    run(database, ALEMBICS_TABLE)


@pytest.mark.parametrize(
    "theirs", ["INSERT INTO alembic_version VALUES ('v3.2.0.a')", "UPDATE alembic_version SET version_num = 'v3.2.0.a'"]
)
def test_a_revision_beside_or_over_the_releases_stays(theirs, database, database_url, tmp_path):
    load("0002", database_url, tmp_path)
    run(database, theirs)
    before = trial_points(database)
    migrate(database)
    assert column(database, "SELECT version_num FROM alembic_version") == ["v3.2.0.a"]
    assert trial_points(database) == before


def test_another_applications_revision_is_not_taken_for_ours_even_with_our_number(database, tmp_path):
    run(database, ALEMBICS_TABLE, "INSERT INTO alembic_version VALUES ('0002')")
    run(database, "CREATE TABLE orders (item TEXT)", "INSERT INTO orders VALUES ('flask')")
    migrate(database)
    migrate(database)
    assert table_names(database) == TABLES | {VERSION_TABLE, "alembic_version", "orders"}

    assert back_up(database, tmp_path / "backup", replace=False).keys() == TABLES
    restore(tmp_path / "backup", database, replace=True)
    assert column(database, "SELECT version_num FROM alembic_version") == ["0002"]
    assert column(database, "SELECT item FROM orders") == ["flask"]


def test_a_backup_before_the_upgrade_suits_both_releases(database, database_url, tmp_path):
    load("0002", database_url, tmp_path)
    before, names = trial_points(database), table_names(database)
    back_up(database, tmp_path / "backup", replace=False)
    with closing(Database(f"sqlite:///{tmp_path}/backup")) as backup:
        assert table_names(backup) == table_names(database) == names
        assert column(backup, "SELECT version_num FROM alembic_version") == ["0002"]

    run(database, "DELETE FROM experiments")
    restore(tmp_path / "backup", database, replace=True)
    assert table_names(database) == TABLES | {VERSION_TABLE}
    assert trial_points(database) == before


def test_optunas_tables_are_left_whole_and_the_way_out_works(database, database_url):
    storage = optuna.storages.RDBStorage(database.url.render_as_string())
    study = optuna.create_study(storage=storage)
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=1)
    names = table_names(database)
    with pytest.raises(Conflict, match=r"needs: trials\. Give nextpoint a (file|schema) of its own") as refusal:
        migrate(database)
    assert table_names(database) == names
    if database.is_postgres:
        *_, statement, query = refusal.value.detail.replace(", and add ", ": ").removesuffix(" to the URL.").split(": ")
        run(database, statement)
        with closing(Database(database_url + query)) as own:
            migrate(own)
            assert trial_points(own) == []
    assert len(study.trials) == 1
    storage.remove_session()
    storage.engine.dispose()
