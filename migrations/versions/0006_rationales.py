"""Why the model chose each point. Earlier trials have no record of it."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for table in ("suggestions", "trials"):
        op.add_column(table, sa.Column("rationale", sa.JSON(), nullable=True))
