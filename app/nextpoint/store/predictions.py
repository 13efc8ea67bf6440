"""The tables of uploads, calibrators and conformal predictors, and of the arrays that they keep."""

from typing import Any

from sqlalchemy import ForeignKey, LargeBinary, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from nextpoint.store.base import NEVER_REUSE_IDS, Base, Id, Json, Serial


class BlobRow(Base):
    """Bytes kept in chunks, so that no transaction that writes them is long."""

    __tablename__ = "blobs"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[Serial]
    size: Mapped[int]
    expires_at: Mapped[float | None] = mapped_column(index=True)
    """Null while an artifact holds it. Set while it is being written, and once it has been replaced."""


class ChunkRow(Base):
    __tablename__ = "blob_chunks"

    blob_id: Mapped[int] = mapped_column(Id, ForeignKey("blobs.id", ondelete="CASCADE"), primary_key=True)
    start: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes] = mapped_column(LargeBinary)


class ArtifactRow(Base):
    """An upload or a fit. Replacing one swaps the contents of this row."""

    __tablename__ = "artifacts"
    __table_args__ = (UniqueConstraint("collection", "name"),)

    id: Mapped[Serial]
    collection: Mapped[str]
    name: Mapped[str]
    uid: Mapped[str] = mapped_column(unique=True)
    version: Mapped[int]
    created_at: Mapped[float]
    updated_at: Mapped[float]
    blob_id: Mapped[int | None] = mapped_column(Id, ForeignKey("blobs.id"), index=True)
    summary: Mapped[dict[str, Any]] = mapped_column(Json)
    """The fields that a list shows."""
    state_json: Mapped[str] = mapped_column(deferred=True)
    """What it takes to use it."""
    details: Mapped[dict[str, Any]] = mapped_column(Json, deferred=True)
    """The other fields of its reply."""
