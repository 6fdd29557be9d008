"""Libraries, errors and ticket keys of turns, and who logged a turn"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_QUEUE = """
CREATE TRIGGER scan_after_{name} AFTER {change} BEGIN
    INSERT INTO unscanned_turns SELECT number, random() FROM turns WHERE id = NEW.{column}
    ON CONFLICT (number) DO UPDATE SET token = excluded.token;
END
"""
_SAID = "user_message, assistant_summary, content"


def upgrade() -> None:
    op.add_column("turns", sa.Column("author", sa.Text(), nullable=True))
    op.create_table(
        "mentions",
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("turn_id", sa.Text(), sa.ForeignKey("turns.id", ondelete="CASCADE"), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False, index=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("relation", "source")),
        sa.Column("call", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("at", "name")),
        *(sa.Column(name, sa.Text(), nullable=True) for name in ("signature", "command")),
        sa.UniqueConstraint("turn_id", "kind", "key", "relation", "call"),
    )
    op.create_table(
        "fixes",
        sa.Column("mention", sa.Integer(), sa.ForeignKey("mentions.number", ondelete="CASCADE"), primary_key=True),
        sa.Column("turn_id", sa.Text(), sa.ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True, index=True),
        sa.Column("evidence", sa.Text(), nullable=True),
        sa.Column("at", sa.Text(), nullable=False),
        *(sa.Column(name, sa.JSON(), nullable=False) for name in ("files", "commands")),
        sa.Column("quote", sa.Text(), nullable=True),
    )
    op.create_table(
        "unscanned_turns",
        sa.Column("number", sa.Integer(), sa.ForeignKey("turns.number", ondelete="CASCADE"), primary_key=True),
        sa.Column("token", sa.Integer(), nullable=False),
    )
    op.execute("INSERT INTO unscanned_turns SELECT number, 0 FROM turns WHERE turn_number IS NOT NULL")
    # Hooks, imports, pulls and the log all write turns, and none of them has to remember this.
    for name, change, column in (
        ("turn", "INSERT ON turns", "id"),
        ("text", f"UPDATE OF {_SAID} ON turns WHEN NEW.consolidated_at IS NULL", "id"),
        ("call", "INSERT ON tool_calls", "turn_id"),
        ("status", "UPDATE OF status ON tool_calls", "turn_id"),
        ("edit", "INSERT ON edits", "turn_id"),
    ):
        op.execute(_QUEUE.format(name=name, change=change, column=column))
