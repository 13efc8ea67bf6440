"""Each trial's thinned curve, and what `related: "auto"` has found. Earlier trials keep their reports and have none."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("trials", sa.Column("curve", sa.JSON(), nullable=True))
    op.add_column("experiments", sa.Column("discovery", sa.JSON(), nullable=True))
