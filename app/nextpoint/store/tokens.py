"""Access tokens. Only their hashes are stored."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import bindparam
from sqlalchemy.orm import Mapped, mapped_column

from nextpoint.store.base import NEVER_REUSE_IDS, Base, Json, Serial
from nextpoint.store.database import Transaction


class TokenRow(Base):
    __tablename__ = "tokens"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[Serial]
    name: Mapped[str] = mapped_column(unique=True)
    digest: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    experiment: Mapped[str | None]
    """A name, not a reference, so that the token may create its experiment."""
    scopes: Mapped[list[str] | None] = mapped_column(Json)
    """Names and patterns. Null for a token that is held to none."""
    created_at: Mapped[float]


_TABLE = Base.metadata.tables["tokens"]
_WITH_DIGESTS = _TABLE.select().where(_TABLE.c.digest.in_(bindparam("digests")))


def by_digest(tx: Transaction, digests: Collection[str]) -> dict[str, Any]:
    return {row.digest: row for row in tx.link.execute(_WITH_DIGESTS, {"digests": list(digests)})}
