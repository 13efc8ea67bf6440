import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import func, select

from nextpoint.errors import Invalid, Unavailable
from nextpoint.service.commits import idempotency
from nextpoint.store.database import Database
from nextpoint.store.migrate import migrate
from nextpoint.store.replies import ReplyRow
from nextpoint.store.tables import RetiredNameRow


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as opened:
        migrate(opened)
        yield opened


def count(tx):
    return tx.scalar(select(func.count()).select_from(RetiredNameRow))


def test_an_error_undoes_the_whole_transaction(database):
    with pytest.raises(Invalid), database.write() as tx:
        tx.add(RetiredNameRow(name="a", uid="u", next_trial_id=1))
        tx.flush()
        raise Invalid("no")
    with database.read() as tx:
        assert count(tx) == 0


def test_a_reader_sees_one_moment_and_blocks_no_writer(database):
    with database.read() as reader:
        assert count(reader) == 0
        with database.write() as tx:
            tx.add(RetiredNameRow(name="a", uid="u", next_trial_id=1))
        assert count(reader) == 0


def test_writers_in_separate_pools_lose_no_update(database, database_url):
    def add_twenty(_):
        with closing(Database(database_url)) as own:
            for _ in range(20):
                with own.write(durable=False) as tx:
                    tx.lock_key("a")
                    row = tx.get(RetiredNameRow, "a")
                    tx.merge(RetiredNameRow(name="a", uid="u", next_trial_id=row.next_trial_id + 1 if row else 1))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_twenty, range(4)))
    with database.read() as tx:
        assert tx.get(RetiredNameRow, "a").next_trial_id == 80


def test_a_write_is_flushed_to_disk_even_after_one_that_was_not(database):
    setting = "SHOW synchronous_commit" if database.is_postgres else "PRAGMA synchronous"
    seen = []
    for durable in (False, True):
        with database.write(durable=durable) as tx:
            seen.append(tx.connection().exec_driver_sql(setting).scalar())
    assert seen == (["off", "on"] if database.is_postgres else [1, 2])


def test_replies_are_kept_for_seven_days(database):
    with database.write() as tx:
        for days in (6.9, 7.1):
            created = time.time() - days * 86_400
            tx.add(ReplyRow(key=str(days), request_digest="", status=200, body="{}", created_at=created))
    with database.write() as tx:
        idempotency.forget_old(tx)
        assert tx.scalars(select(ReplyRow.key)).all() == ["6.9"]


@pytest.mark.parametrize("url", ["nextpoint.db", "sqlite://", "sqlite:///:memory:", "mysql://me:secret@localhost/db"])
def test_an_unusable_url_is_explained_without_its_password(url):
    with pytest.raises(Invalid, match="sqlite:///FILE") as refusal:
        Database(url)
    assert "secret" not in refusal.value.detail


def test_a_file_that_is_no_database_is_named_as_such(tmp_path):
    (tmp_path / "results.csv").write_text("x,y\n" * 100)
    with (
        closing(Database(f"sqlite:///{tmp_path}/results.csv")) as database,
        pytest.raises(Unavailable, match="file is not a database"),
        database.write(),
    ):
        pass
