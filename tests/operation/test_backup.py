import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import select

from nextpoint.cli import main
from nextpoint.service import access
from nextpoint.store.database import Database
from nextpoint.store.migrate import migrate
from nextpoint.store.tokens import TokenRow
from tests.api.calls import Calls, checked
from tests.servers import Server

ROWS = {"classes": ["a", "b"], "labels": ["a", "b", "b"], "probabilities": [[0.7, 0.3], [0.4, 0.6], [0.8, 0.2]]}


@pytest.fixture
def nextpoint(capsys):
    """Runs a command, and returns its exit code with what it said."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code, capsys.readouterr().err

    return run


def contents(path):
    with closing(sqlite3.connect(path)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: sorted(connection.execute(f"SELECT * FROM {name}"), key=repr) for (name,) in tables}


def add_token(url, name):
    with closing(Database(url)) as database:
        migrate(database)
        with database.write() as tx:
            access.create_token(tx, name, "read")


def token_ids(url):
    with closing(Database(url)) as database, database.read() as tx:
        return {token.name: token.id for token in tx.scalars(select(TokenRow))}


def test_a_running_servers_backup_goes_on_in_the_other_database(each_server, postgres, nextpoint, tmp_path, name):
    experiment = Calls(each_server)
    experiment.run(6)
    asked = experiment.post("/ask", key=name, worker="Zoë", metadata={"b": None, "a": [1.5]})
    checked(each_server.http.put(f"/v1/predictions/{name}", json=ROWS), 201)
    routes = [f"{experiment.path}/trials", f"/v1/predictions/{name}/calibration"]
    before = [checked(each_server.http.get(route)) for route in routes]

    first, second = tmp_path / "first.backup", tmp_path / "second.backup"
    other = postgres.new_database() if "sqlite:" in each_server.database else f"sqlite:///{tmp_path}/new.db"
    assert nextpoint("backup", first, "--database", each_server.database)[0] == 0
    assert nextpoint("restore", first, "--database", other)[0] == 0
    assert nextpoint("backup", second, "--database", other)[0] == 0
    assert contents(second) == contents(first)

    with Server(other, tmp_path) as restored:
        experiment.http = restored.http
        assert [checked(restored.http.get(route)) for route in routes] == before
        assert experiment.post("/ask", key=name, worker="Zoë", metadata={"b": None, "a": [1.5]}) == asked
        experiment.tell(asked["trials"][0], 1.0)
        assert experiment.one(wait=0)["id"] == 7
        Calls(restored)


def test_restore_erases_nothing_unless_told_and_reuses_no_id(database_url, nextpoint, tmp_path):
    file = tmp_path / "nextpoint.backup"
    add_token(database_url, "before")
    assert nextpoint("backup", file, "--database", database_url)[0] == 0
    add_token(database_url, "after")

    code, said = nextpoint("restore", file, "--database", database_url)
    assert code and "not empty" in said
    assert token_ids(database_url) == {"before": 1, "after": 2}

    assert nextpoint("restore", file, "--database", database_url, "--replace")[0] == 0
    add_token(database_url, "next")
    assert token_ids(database_url) == {"before": 1, "next": 3}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: whole[: len(whole) // 2], "cannot be read as a backup"),
        (lambda _: b"name,value\n" * 100, "cannot be read as a backup"),
        (lambda _: b"", "not a nextpoint backup"),
    ],
)
def test_a_damaged_backup_is_refused_before_anything_is_erased(damage, cause, nextpoint, tmp_path):
    url, file = f"sqlite:///{tmp_path}/nextpoint.db", tmp_path / "nextpoint.backup"
    add_token(url, "kept")
    nextpoint("backup", file, "--database", url)
    file.write_bytes(damage(file.read_bytes()))
    code, said = nextpoint("restore", file, "--database", url, "--replace")
    assert code and cause in said
    assert token_ids(url) == {"kept": 1}


def test_backup_overwrites_nothing_by_accident(nextpoint, tmp_path):
    database, file = tmp_path / "nextpoint.db", tmp_path / "old.backup"
    url = f"sqlite:///{database}"
    assert "There is no database" in nextpoint("backup", file, "--database", url)[1]
    add_token(url, "kept")
    file.write_text("old")
    assert "--replace" in nextpoint("backup", file, "--database", url)[1]
    assert "the database itself" in nextpoint("backup", database, "--database", url, "--replace")[1]
    assert file.read_text() == "old"
    assert token_ids(url) == {"kept": 1}
