"""A counter of changes to trials, so that a round reads only what is new, and the mark of an import under way."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("experiments", sa.Column("changes", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("experiments", sa.Column("importing", sa.Text()))
    op.add_column("trials", sa.Column("changed", sa.BigInteger(), nullable=False, server_default="0"))
    op.create_index("ix_trials_experiment_id_changed", "trials", ["experiment_id", "changed"])
