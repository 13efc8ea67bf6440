"""Outcomes that are unmeasured or censored, shared settings, partial queued points, and libraries of candidates."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for name in ("unmeasured", "censored", "warnings"):
        op.add_column("trials", sa.Column(name, sa.JSON()))
    op.add_column("demands", sa.Column("shared", sa.JSON()))
    op.add_column("suggestions", sa.Column("given", sa.JSON()))
    op.add_column("suggestions", sa.Column("given_revision", sa.BigInteger()))
    op.create_table(
        "libraries",
        sa.Column("experiment_id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("experiment_id", "digest", name="pk_libraries"),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name="fk_libraries_experiment_id", ondelete="CASCADE"
        ),
    )
