"""Uploaded predictions, calibrators and conformal predictors."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "blobs",
        sa.Column("id", ID, nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", name="pk_blobs"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_blobs_expires_at", "blobs", ["expires_at"])
    op.create_table(
        "blob_chunks",
        sa.Column("blob_id", ID, nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("blob_id", "start", name="pk_blob_chunks"),
        sa.ForeignKeyConstraint(["blob_id"], ["blobs.id"], name="fk_blob_chunks_blob_id", ondelete="CASCADE"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Floats hardly compress, and trying takes longer than writing them.
        op.execute("ALTER TABLE blob_chunks ALTER COLUMN content SET STORAGE EXTERNAL")
    op.create_table(
        "artifacts",
        sa.Column("id", ID, nullable=False),
        sa.Column("collection", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("blob_id", ID),
        sa.Column("summary", sa.JSON(), nullable=False),
        sa.Column("state_json", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_artifacts"),
        sa.UniqueConstraint("collection", "name", name="uq_artifacts_collection_name"),
        sa.UniqueConstraint("uid", name="uq_artifacts_uid"),
        sa.ForeignKeyConstraint(["blob_id"], ["blobs.id"], name="fk_artifacts_blob_id"),
    )
    op.create_index("ix_artifacts_blob_id", "artifacts", ["blob_id"])
