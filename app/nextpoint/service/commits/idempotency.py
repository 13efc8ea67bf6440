"""Making a retried request take effect once."""

from dataclasses import dataclass

from nextpoint.errors import Invalid
from nextpoint.spec.base import Reply
from nextpoint.store import replies
from nextpoint.store.database import Transaction
from nextpoint.store.replies import Kept

KEEP_SECONDS = 7 * 86_400


@dataclass(frozen=True)
class Once:
    key: str
    """A hash of the caller, the path and the Idempotency-Key."""
    request_digest: str


class Replay(Exception):
    """The request has been served before; this was the reply."""

    def __init__(self, status: int, body: str) -> None:
        super().__init__(status, body)
        self.status, self.body = status, body


def answer_again(once: Once, kept: Kept) -> Replay | Invalid:
    if kept.request_digest != once.request_digest:
        return Invalid("This Idempotency-Key was used with another body. Send a new key for each operation.")
    return Replay(kept.status, kept.body)


def to_keep(once: Once, reply: Reply) -> Kept:
    return Kept(once.key, once.request_digest, reply.status_code, reply.model_dump_json())


def forget_old(tx: Transaction, most: int = 5_000) -> bool:
    """Deletes a batch small enough not to hold up other writers. True when more may be left."""
    return replies.delete_older(tx, KEEP_SECONDS, most) == most
