"""Assessments, and the relationships between them"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    optional = (
        *("rule_verdict", "author", "model_name", "subject", "impact_summary", "roadmap_alignment", "tidy_suggestion"),
        *("diff_summary", "feedback", "feedback_reason", "feedback_source", "feedback_by", "reverted_by"),
        "revert_reason",
    )
    op.create_table(
        "assessments",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("checkpoint_id", sa.Text(), sa.ForeignKey("checkpoints.id", ondelete="SET NULL"), index=True),
        sa.Column("created_at", sa.Text(), nullable=False, index=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("verdict", "made_by")),
        sa.Column("logged", sa.Boolean(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text(), index=True) for name in ("commit_hash", "lesson_id", "feedback_at")),
        *(sa.Column(name, sa.Text()) for name in optional),
        sa.Column("files", sa.JSON(), nullable=False),
    )
    op.create_table(
        "assessment_relationships",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column(
            "source_id", sa.Text(), sa.ForeignKey("assessments.id", ondelete="CASCADE"), nullable=False, index=True
        ),
        sa.Column("target_id", sa.Text(), nullable=False, index=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("relationship_type", "created_at")),
        sa.Column("note", sa.Text()),
    )
