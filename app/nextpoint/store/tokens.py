"""Access tokens. Only their hashes are stored."""

from sqlalchemy.orm import Mapped, mapped_column

from nextpoint.store.base import NEVER_REUSE_IDS, Base, Json, Serial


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
