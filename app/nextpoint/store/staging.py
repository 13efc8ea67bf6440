"""Storing a write that makes very many trials, without keeping SQLite's one writer from others.

The write is rehearsed on a reader. Its new trials then go in a few at a time, at ids from `next_trial_id` on, where no
query looks. One short transaction stores the rest, and so shows them all. Whoever locks the experiment before that, as
after a crash, deletes them.
"""

import uuid
from collections.abc import Callable
from dataclasses import replace
from time import sleep

from nextpoint.store import experiments
from nextpoint.store.database import Database, Transaction
from nextpoint.store.tables import EXPERIMENTS, TRIALS, ExperimentRow

ROWS_AT_ONCE = 2_500
# SQLite's waiting writers sleep between their tries, and need a gap this long to get in.
GAP_SECONDS = 0.025


class Overtaken(Exception):
    """Another process has written to the experiment since the rehearsal. Nothing has been stored."""


def store(
    database: Database, rehearsal: Transaction, before: ExperimentRow, finish: Callable[[Transaction], None]
) -> None:
    """`before` is the experiment as the rehearsal found it. `finish` joins the last transaction."""
    token = uuid.uuid4().hex
    while rehearsal.held(TRIALS).count_new() > ROWS_AT_ONCE:
        with database.write(durable=False) as tx:
            _mark(tx, before, token)
            rehearsal.held(TRIALS).write_new(tx.link, ROWS_AT_ONCE)
        before = replace(before, importing=token)
        sleep(GAP_SECONDS)
    with database.write() as tx:
        _mark(tx, before, None)
        rehearsal.write_back(tx.link)
        finish(tx)


def _mark(tx: Transaction, before: ExperimentRow, token: str | None) -> None:
    now = experiments.find(tx, before.name)
    if now is None or EXPERIMENTS.cells(now) != EXPERIMENTS.cells(before):
        raise Overtaken
    tx.link.execute(EXPERIMENTS.update, {"key_id": before.id, "importing": token})
