"""Notes of every kind"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

# One that an agent made from its shell has a session. A teammate may have reworded one since.
_ACCEPT_OWN_RULES = """
UPDATE decisions SET accepted = 1 WHERE kind = 'rule' AND status IN ('fresh', 'stale') AND (
    source = 'global' OR source = 'cli' AND session_id IS NULL AND NOT EXISTS (
        SELECT 1 FROM operations WHERE record_id = decisions.id AND type IN ('create', 'update')
        AND json_extract(payload, '$.title') IS NOT NULL
        AND clone IS NOT (SELECT value FROM meta WHERE key = 'clone')
    )
)
"""


def upgrade() -> None:
    for name in ("text", "approved_by", "review_by", "closed", "closed_note"):
        op.add_column("decisions", sa.Column(name, sa.Text(), nullable=True))
    op.add_column("decisions", sa.Column("attachments", sa.JSON(), server_default="[]", nullable=False))
    for name in ("private", "accepted"):
        op.add_column("decisions", sa.Column(name, sa.Boolean(), server_default=sa.text("0"), nullable=False))
    op.create_index("ix_decisions_kind", "decisions", ["kind"])
    op.execute("UPDATE decisions SET private = 1 WHERE id IN (SELECT record_id FROM operations WHERE NOT shareable)")
    op.execute(_ACCEPT_OWN_RULES)
