"""An import that SQLite takes in stages is still all or nothing, and others write between the stages."""

import json
from contextlib import closing

import pytest
from sqlalchemy import func, select

from nextpoint.service.access import Caller
from nextpoint.service.commits import idempotency
from nextpoint.service.exchange import storing_jobs
from nextpoint.service.lifecycle import experiments
from nextpoint.service.workers import telling
from nextpoint.spec.definition import Definition
from nextpoint.spec.predictions.files import FileOptions
from nextpoint.spec.sheets import Imported
from nextpoint.spec.trials import Observations
from nextpoint.store import experiments as stored
from nextpoint.store import staging, trials
from nextpoint.store.database import Database
from nextpoint.store.migrate import migrate
from nextpoint.store.tables import TRIALS
from tests.api.calls import Calls, X, Y, checked


def results(*values):
    return {"observations": [{"parameters": {"x": value / 10_000, "y": 0}, "value": value} for value in values]}


class Importer:
    def __init__(self, database, folder, monkeypatch):
        self.database, self.reply, self.monkeypatch = database, folder / "reply", monkeypatch
        self.definitions = {name: Definition(name=name, parameters=[X, Y]) for name in "ab"}
        with database.write() as tx:
            for definition in self.definitions.values():
                experiments.create_or_get(tx, definition, Caller())

    def run(self, between_stages):
        """Imports the values 0 to 6 into "a", two at a time."""
        self.monkeypatch.setattr(staging, "ROWS_AT_ONCE", 2)
        self.monkeypatch.setattr(staging, "sleep", lambda _: between_stages())
        options = storing_jobs.Options(FileOptions(), "refuse", "auto", "auto")
        storing_jobs.read(json.dumps(results(*range(7))).encode(), self.definitions["a"], options)
        storing_jobs.store(str(self.database.url), "a", None, self.reply)
        return [trial.id for trial in Imported.model_validate_json(self.reply.read_bytes()).trials]

    def observe(self, name, value):
        with self.database.write() as tx:
            telling.observe(tx, name, Observations.model_validate(results(value)), "refuse")

    def values(self, name):
        with self.database.read() as tx:
            experiment = stored.get(tx, name)
            found = [trial.values["value"] for trial in trials.every(tx, experiment)]
            assert len(found) == sum(experiment.counts.values()) == len(trials.changed_since(tx, experiment, -1))
            assert bool(found) == bool(trials.best(tx, experiment))
            return found

    def count_rows(self):
        with self.database.read() as tx:
            return tx.scalar(select(func.count()).select_from(TRIALS.table))


@pytest.fixture
def importer(tmp_path, monkeypatch):
    with closing(Database(f"sqlite:///{tmp_path}/nextpoint.db")) as database:
        migrate(database)
        yield Importer(database, tmp_path, monkeypatch)


def test_others_write_between_the_stages_and_see_nothing_of_them(importer):
    def look():
        importer.observe("b", 1)
        assert importer.values("a") == []

    assert importer.run(look) == importer.values("a") == list(range(7))
    assert importer.values("b") == [1] * 3


def test_the_next_write_clears_away_an_import_that_was_cut_short(importer):
    with pytest.raises(ZeroDivisionError):
        importer.run(lambda: 1 / 0)
    assert (importer.values("a"), importer.count_rows()) == ([], 2)
    importer.observe("a", 9)
    assert (importer.values("a"), importer.count_rows()) == ([9], 1)


def test_an_import_that_another_process_overtakes_is_stored_after_its_write(importer):
    assert importer.run(lambda: importer.observe("a", 9)) == list(range(1, 8))
    assert importer.values("a") == [9, *range(7)]


def test_a_long_list_is_stored_once_and_its_long_reply_is_replayed(each_server):
    experiment = Calls(each_server)
    body, path = results(*range(3_000)), f"{experiment.path}/observations"
    body["observations"] = [each | {"state": "stopped"} for each in body["observations"]]  # No model takes long.
    first, again = (each_server.http.post(path, json=body, headers={"Idempotency-Key": "k"}) for _ in range(2))
    assert len(first.content) > idempotency.LONG_BYTES
    assert (again.content, again.headers["idempotency-replayed"]) == (first.content, "true")
    assert checked(first)["trials"][-1] == experiment.get("/trials/2999")
    assert experiment.counts() == {"stopped": 3_000}
    checked(each_server.http.delete(experiment.path), 204)
