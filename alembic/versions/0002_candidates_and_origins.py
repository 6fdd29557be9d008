"""Candidates, and where records were learned"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "candidates",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("dedup_key", sa.Text(), nullable=False),
        sa.Column("review_status", sa.Text(), nullable=False),
        sa.Column("source_type", sa.Text(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("confidence_breakdown", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.Text(), nullable=False),
        sa.Column("updated_at", sa.Text(), nullable=False),
        sa.Column("reviewed_at", sa.Text(), nullable=True),
        sa.Column("reviewed_by", sa.Text(), nullable=True),
        sa.Column("review_note", sa.Text(), nullable=True),
        sa.Column("promoted_decision_id", sa.Text(), nullable=True),
        sa.Column("supersedes_id", sa.Text(), nullable=True),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("commits", sa.JSON(), nullable=False),
        sa.Column("fields", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_candidates")),
        sa.UniqueConstraint("dedup_key", name=op.f("uq_candidates_dedup_key")),
        sa.UniqueConstraint("id", name=op.f("uq_candidates_id")),
    )
    op.create_index(op.f("ix_candidates_review_status"), "candidates", ["review_status"], unique=False)

    op.create_table(
        "candidate_sources",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("candidate_id", sa.Text(), nullable=False),
        sa.Column("source_type", sa.Text(), nullable=False),
        sa.Column("source_id", sa.Text(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=True),
        sa.Column("witness", sa.Text(), nullable=False),
        sa.Column("speaker", sa.Text(), nullable=True),
        sa.Column("line", sa.Integer(), nullable=True),
        sa.Column("at", sa.Text(), nullable=False),
        sa.Column("quote", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["candidate_id"], ["candidates.id"], name=op.f("fk_candidate_sources_candidate_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_candidate_sources")),
        sa.UniqueConstraint(
            "candidate_id",
            "source_type",
            "source_id",
            name=op.f("uq_candidate_sources_candidate_id_source_type_source_id"),
        ),
    )
    op.create_index(op.f("ix_candidate_sources_session_id"), "candidate_sources", ["session_id"], unique=False)
    op.create_index(op.f("ix_candidate_sources_source_id"), "candidate_sources", ["source_id"], unique=False)

    op.add_column("anchors", sa.Column("said", sa.Text(), nullable=True))

    op.add_column("decisions", sa.Column("origin", sa.JSON(none_as_null=True), nullable=True))

    op.add_column("turns", sa.Column("content", sa.Text(), nullable=True))
    op.add_column("turns", sa.Column("mined", sa.Boolean(), server_default=sa.text("0"), nullable=False))
    op.create_index(op.f("ix_turns_mined"), "turns", ["mined"], unique=False)
