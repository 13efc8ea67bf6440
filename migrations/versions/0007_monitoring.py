"""The versions of fits, and what conformal predictors remember and observe. Each stored fit becomes a version."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "fit_versions",
        sa.Column("id", ID, nullable=False),
        sa.Column("artifact_id", ID, nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("blob_id", ID),
        sa.Column("observed", sa.BigInteger(), nullable=False),
        sa.Column("summary", sa.JSON(), nullable=False),
        sa.Column("state_json", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_fit_versions"),
        sa.UniqueConstraint("artifact_id", "version", name="uq_fit_versions_artifact_id_version"),
        sa.ForeignKeyConstraint(
            ["artifact_id"], ["artifacts.id"], name="fk_fit_versions_artifact_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["blob_id"], ["blobs.id"], name="fk_fit_versions_blob_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_fit_versions_blob_id", "fit_versions", ["blob_id"])
    op.execute(
        "INSERT INTO fit_versions (artifact_id, version, created_at, blob_id, observed, summary, state_json, details) "
        "SELECT id, version, updated_at, blob_id, 0, summary, state_json, details FROM artifacts "
        "WHERE collection <> 'predictions' ORDER BY id"
    )
    op.create_table(
        "coverage_parts",
        sa.Column("version_id", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("state", sa.JSON(), nullable=False),
        sa.Column("history", sa.LargeBinary(), nullable=False),
        sa.Column("recent", sa.LargeBinary()),
        sa.Column("pressure", sa.Double()),
        sa.Column("threshold", sa.Double()),
        sa.PrimaryKeyConstraint("version_id", "kind", "name", name="pk_coverage_parts"),
        sa.ForeignKeyConstraint(
            ["version_id"], ["fit_versions.id"], name="fk_coverage_parts_version_id", ondelete="CASCADE"
        ),
    )
    op.create_table(
        "remembered_answers",
        sa.Column("artifact_id", ID, nullable=False),
        sa.Column("row_id", sa.Text(), nullable=False),
        sa.Column("serial", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("group_name", sa.Text()),
        sa.Column("answer", sa.LargeBinary()),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("artifact_id", "row_id", "version", name="pk_remembered_answers"),
        sa.ForeignKeyConstraint(
            ["artifact_id"], ["artifacts.id"], name="fk_remembered_answers_artifact_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_remembered_answers_artifact_id_serial", "remembered_answers", ["artifact_id", "serial"])
    op.create_index("ix_remembered_answers_expires_at", "remembered_answers", ["expires_at"])
