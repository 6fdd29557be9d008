"""Guards, and how far each session's outcomes have been inferred"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("forbid", "require", "accepted_checks"):
        op.add_column("decisions", sa.Column(name, sa.JSON(), server_default="[]", nullable=False))
    op.add_column("decisions", sa.Column("enforce", sa.Boolean(), server_default=sa.text("0"), nullable=False))
    op.create_index(
        "ix_decisions_guarded", "decisions", ["id"], sqlite_where=sa.text("forbid != '[]' OR require != '[]'")
    )
    op.add_column("sessions", sa.Column("inferred_at", sa.Text(), nullable=True))
    op.execute("UPDATE sessions SET inferred_at = last_activity_at")  # their files have moved on since
