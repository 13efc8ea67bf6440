"""Making a retried request take effect once."""

from dataclasses import dataclass

from sqlalchemy import bindparam, delete, insert, select

from nextpoint.errors import Invalid
from nextpoint.spec.base import Reply
from nextpoint.store.database import Transaction
from nextpoint.store.replies import ReplyRow

KEEP_SECONDS = 7 * 86_400
_FIND = select(ReplyRow).where(ReplyRow.key == bindparam("key"))
_KEEP = insert(ReplyRow)


@dataclass(frozen=True)
class Once:
    key: str
    """A hash of the caller, the path and the Idempotency-Key."""
    request_digest: str


class Replay(Exception):
    """The request has been served before; this was the reply."""

    def __init__(self, status: int, body: str) -> None:
        self.status, self.body = status, body


def replay_if_served(tx: Transaction, once: Once) -> None:
    """Waits for a concurrent duplicate to end, and holds off later ones."""
    tx.lock_key(once.key)
    stored = tx.connection().execute(_FIND, {"key": once.key}).first()
    if stored is None:
        return
    if stored.request_digest != once.request_digest:
        raise Invalid("This Idempotency-Key was used with another body. Send a new key for each operation.")
    raise Replay(stored.status, stored.body)


def remember(tx: Transaction, once: Once, reply: Reply) -> None:
    kept = {"status": reply.status_code, "body": reply.model_dump_json(), "created_at": tx.now}
    tx.connection().execute(_KEEP, vars(once) | kept)


def forget_old(tx: Transaction, most: int = 5_000) -> bool:
    """Deletes a batch small enough not to hold up other writers. True when more may be left."""
    old = select(ReplyRow.key).where(ReplyRow.created_at < tx.now - KEEP_SECONDS).limit(most)
    return tx.connection().execute(delete(ReplyRow).where(ReplyRow.key.in_(old))).rowcount == most
