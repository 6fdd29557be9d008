"""The state of each branch"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "states",
        sa.Column("id", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("place", "updated_at", "author")),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("imported", "by_agent")),
        *(sa.Column(name, sa.Text()) for name in ("session_id", "commit_hash", "summary")),
        sa.Column("next_steps", sa.JSON(), nullable=False),
    )
    op.create_index("ix_decisions_kind_status_created_at", "decisions", ["kind", "status", "created_at"])
