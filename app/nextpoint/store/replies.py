"""Replies kept for requests with an Idempotency-Key."""

from typing import NamedTuple

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Mapped, mapped_column

from nextpoint.store.base import Base
from nextpoint.store.database import Transaction


class ReplyRow(Base):
    __tablename__ = "replies"

    key: Mapped[str] = mapped_column(primary_key=True)
    """A hash of the caller, the path and the key."""
    request_digest: Mapped[str]
    status: Mapped[int]
    body: Mapped[str]
    created_at: Mapped[float] = mapped_column(index=True)


class Kept(NamedTuple):
    key: str
    request_digest: str
    status: int
    body: str


_TABLE = Base.metadata.tables["replies"]
_FIND = select(*(_TABLE.c[name] for name in Kept._fields)).where(_TABLE.c.key.in_(bindparam("keys")))
_KEEP = _TABLE.insert()


def find(tx: Transaction, keys: list[str]) -> dict[str, Kept]:
    return {row.key: Kept(*row) for row in tx.link.execute(_FIND, {"keys": keys})} if keys else {}


def keep(tx: Transaction, replies: list[Kept]) -> None:
    if replies:
        tx.link.execute(_KEEP, [reply._asdict() | {"created_at": tx.now} for reply in replies])


def delete_older(tx: Transaction, seconds: float, most: int) -> int:
    old = select(_TABLE.c.key).where(_TABLE.c.created_at < tx.now - seconds).limit(most)
    return tx.link.execute(_TABLE.delete().where(_TABLE.c.key.in_(old))).rowcount
