"""Making a retried request take effect once."""

import base64
import zlib
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import chain
from typing import BinaryIO

from nextpoint.errors import Invalid, NextpointError
from nextpoint.store import replies
from nextpoint.store.database import Transaction
from nextpoint.store.replies import Kept

KEEP_SECONDS = 7 * 86_400
# A longer reply is kept compressed, and is known by not starting with a brace.
LONG_BYTES = 2**20


@dataclass(frozen=True)
class Once:
    key: str
    """A hash of the caller, the path and the Idempotency-Key."""
    request_digest: str


class Replay(NextpointError):
    """The request has been served before; this was the reply."""

    def __init__(self, first_status: int, kept: str) -> None:
        Exception.__init__(self, first_status, kept)
        self.first_status, self._kept = first_status, kept

    @property
    def body(self) -> bytes:
        return self._kept.encode() if self._kept.startswith("{") else zlib.decompress(base64.b64decode(self._kept))


def answer_again(once: Once, kept: Kept) -> Replay | Invalid:
    if kept.request_digest != once.request_digest:
        return Invalid("This Idempotency-Key was used with another body. Send a new key for each operation.")
    return Replay(kept.status, kept.body)


def to_keep(once: Once, status: int, body: bytes) -> Kept:
    return file_to_keep(once, status, BytesIO(body))


def file_to_keep(once: Once, status: int, body: BinaryIO) -> Kept:
    """A long reply is never in memory whole."""
    kept = body.read(LONG_BYTES + 1)
    if len(kept) > LONG_BYTES:
        packer, parts = zlib.compressobj(1), chain([kept], iter(partial(body.read, LONG_BYTES), b""))
        kept = base64.b64encode(b"".join(map(packer.compress, parts)) + packer.flush())
    return Kept(once.key, once.request_digest, status, kept.decode())


def forget_old(tx: Transaction, most: int = 5_000) -> bool:
    """Deletes a batch small enough not to hold up other writers. True when more may be left."""
    return replies.delete_older(tx, KEEP_SECONDS, most) == most
