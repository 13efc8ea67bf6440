"""The tables of uploads, calibrators and conformal predictors, and of what they keep."""

from typing import Any

from sqlalchemy import ForeignKey, Index, LargeBinary, UniqueConstraint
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


class VersionRow(Base):
    """One version of a fit. Its artifact's row repeats the one in use."""

    __tablename__ = "fit_versions"
    __table_args__ = (UniqueConstraint("artifact_id", "version"), NEVER_REUSE_IDS)

    id: Mapped[Serial]
    artifact_id: Mapped[int] = mapped_column(Id, ForeignKey("artifacts.id", ondelete="CASCADE"))
    version: Mapped[int]
    created_at: Mapped[float]
    blob_id: Mapped[int | None] = mapped_column(Id, ForeignKey("blobs.id"), index=True)
    observed: Mapped[int]
    """The labels that have moved its thresholds. Nothing else about a version ever changes."""
    summary: Mapped[dict[str, Any]] = mapped_column(Json)
    state_json: Mapped[str] = mapped_column(deferred=True)
    details: Mapped[dict[str, Any]] = mapped_column(Json, deferred=True)


class PartRow(Base):
    """What observed labels have shown of a version: over all rows, or in one class or group."""

    __tablename__ = "coverage_parts"

    version_id: Mapped[int] = mapped_column(Id, ForeignKey("fit_versions.id", ondelete="CASCADE"), primary_key=True)
    kind: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    state: Mapped[dict[str, Any]] = mapped_column(Json)
    history: Mapped[bytes] = mapped_column(LargeBinary)
    recent: Mapped[bytes | None] = mapped_column(LargeBinary)
    """With `pressure`, set where the part has an adapted threshold. Like `history`, little-endian doubles."""
    pressure: Mapped[float | None]
    threshold: Mapped[float | None]


class AnswerRow(Base):
    """An id that a version of a conformal predictor has answered, or has had a label for."""

    __tablename__ = "remembered_answers"
    __table_args__ = (Index(None, "artifact_id", "serial"),)

    artifact_id: Mapped[int] = mapped_column(Id, ForeignKey("artifacts.id", ondelete="CASCADE"), primary_key=True)
    row_id: Mapped[str] = mapped_column(primary_key=True)
    serial: Mapped[int]
    version: Mapped[int] = mapped_column(primary_key=True)
    group_name: Mapped[str | None]
    answer: Mapped[bytes | None] = mapped_column(LargeBinary)
    """Null once its label has been counted."""
    expires_at: Mapped[float] = mapped_column(index=True)
