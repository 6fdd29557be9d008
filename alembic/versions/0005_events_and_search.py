"""Events, consolidated turns, and the indexes for searching turns by content and meaning"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "events",
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("id", sa.Text(), nullable=False, unique=True),
        *(
            sa.Column(name, sa.Text(), nullable=False)
            for name in ("event_type", "status", "created_at", "updated_at", "title")
        ),
        sa.Column("description", sa.Text(), nullable=True),
    )
    op.create_table(
        "event_sessions",
        sa.Column("event_id", sa.Text(), sa.ForeignKey("events.id", ondelete="CASCADE"), primary_key=True),
        sa.Column(
            "session_id", sa.Text(), sa.ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True, index=True
        ),
    )
    op.create_table(
        "turn_vectors",
        sa.Column("number", sa.Integer(), sa.ForeignKey("turns.number", ondelete="CASCADE"), primary_key=True),
        sa.Column("signs", sa.LargeBinary(), nullable=False, index=True),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
    )
    for name in ("content_search", "event_search"):
        op.execute(f"CREATE VIRTUAL TABLE {name} USING fts5(body, tokenize = \"ascii tokenchars '+#'\")")

    for name in ("consolidated_at", "keywords"):
        op.add_column("turns", sa.Column(name, sa.Text(), nullable=True))
    for name in ("consolidated_at", "timestamp"):
        op.create_index(f"ix_turns_{name}", "turns", [name])
    for name in ("wrapped_at", "intent"):
        op.add_column("sessions", sa.Column(name, sa.Text(), nullable=True))
    op.execute("UPDATE sessions SET wrapped_at = last_activity_at WHERE ended_at IS NOT NULL")
