"""Replies kept for requests with an Idempotency-Key."""

from sqlalchemy.orm import Mapped, mapped_column

from nextpoint.store.base import Base


class ReplyRow(Base):
    __tablename__ = "replies"

    key: Mapped[str] = mapped_column(primary_key=True)
    """A hash of the caller, the path and the key."""
    request_digest: Mapped[str]
    status: Mapped[int]
    body: Mapped[str]
    created_at: Mapped[float] = mapped_column(index=True)
