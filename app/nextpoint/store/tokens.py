"""Access tokens. Only their hashes are stored."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Text, bindparam, cast, select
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
_RIGHTS = [_TABLE.c.digest, _TABLE.c.id, _TABLE.c.role, _TABLE.c.experiment, cast(_TABLE.c.scopes, Text)]
_WITH_DIGESTS = select(*_RIGHTS).where(_TABLE.c.digest.in_(bindparam("digests")))
WITH_DIGEST = select(*_RIGHTS).where(_TABLE.c.digest == bindparam("digest"))
"""For a look-up. Like `by_digest`, it gives the digest, id, role, experiment and the JSON of the scopes."""


def by_digest(tx: Transaction, digests: Collection[str]) -> Sequence[Any]:
    return tx.link.execute(_WITH_DIGESTS, {"digests": list(digests)}).all()
