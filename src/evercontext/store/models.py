"""The tables. The full-text ones, which SQLAlchemy cannot declare, are in search_index.py.

The hook reads some of these with plain SQL (recall/index.py).
"""

from __future__ import annotations

from typing import Any, ClassVar

from sqlalchemy import JSON, ForeignKey, Index, MetaData, Text, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    # Named constraints are the only ones that a later migration can alter in SQLite.
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        list[Any]: JSON,
        dict[str, Any]: JSON(none_as_null=True),
    }


def _child_of(column: str, **options: Any) -> Any:
    return mapped_column(ForeignKey(column, ondelete="CASCADE"), **options)


def _points_to(column: str) -> Any:
    return mapped_column(ForeignKey(column, ondelete="SET NULL"), index=True)


# Bookkeeping


class Meta(Base):
    __tablename__ = "meta"
    key: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class AppliedEvent(Base):
    __tablename__ = "applied_events"
    name: Mapped[str] = mapped_column(primary_key=True)
    applied_at: Mapped[str] = mapped_column(index=True)


class Job(Base):
    __tablename__ = "jobs"
    kind: Mapped[str] = mapped_column(primary_key=True)
    token: Mapped[str]  # changes with each request, so that one made during a run is not lost


# What hooks capture


class AgentSession(Base):
    __tablename__ = "sessions"
    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    session_type: Mapped[str]
    worktree: Mapped[str]  # git's name for it, and its path, as of the latest event
    workspace_path: Mapped[str]
    branch: Mapped[str | None]
    started_at: Mapped[str]
    last_activity_at: Mapped[str] = mapped_column(index=True)
    ended_at: Mapped[str | None]
    session_title: Mapped[str | None]
    session_summary: Mapped[str | None]
    total_turns: Mapped[int] = mapped_column(default=0)


class Turn(Base):
    """An excluded turn keeps an empty row with no number, so that its later events are known and dropped."""

    __tablename__ = "turns"
    __table_args__ = (Index(None, "session_id", "prompt_id"),)
    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    session_id: Mapped[str] = _child_of("sessions.id")
    turn_number: Mapped[int | None] = mapped_column(index=True)
    prompt_id: Mapped[str | None]
    prompt_event: Mapped[str | None] = mapped_column(index=True)
    turn_status: Mapped[str]
    timestamp: Mapped[str]
    model_name: Mapped[str | None]
    git_commit_hash: Mapped[str | None]
    git_branch: Mapped[str | None]
    user_message: Mapped[str] = mapped_column(default="")
    assistant_summary: Mapped[str | None]


class Agent(Base):
    """A subagent. The main agent is the session itself."""

    __tablename__ = "agents"
    session_id: Mapped[str] = _child_of("sessions.id", primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    turn_id: Mapped[str | None] = _points_to("turns.id")
    agent_type: Mapped[str | None]
    started_at: Mapped[str]
    ended_at: Mapped[str | None]
    reply: Mapped[str | None]


class ToolCall(Base):
    __tablename__ = "tool_calls"
    __table_args__ = (UniqueConstraint("tool_use_id", "session_id"),)
    number: Mapped[int] = mapped_column(primary_key=True)
    session_id: Mapped[str] = _child_of("sessions.id", index=True)
    turn_id: Mapped[str | None] = _child_of("turns.id", index=True)
    agent_id: Mapped[str | None]
    tool_use_id: Mapped[str | None]
    tool: Mapped[str]
    status: Mapped[str]
    file: Mapped[str | None] = mapped_column(index=True)
    edited: Mapped[bool]
    timestamp: Mapped[str]
    detail: Mapped[str | None]
    error: Mapped[str | None]


class Checkpoint(Base):
    __tablename__ = "checkpoints"
    id: Mapped[str] = mapped_column(primary_key=True)
    session_id: Mapped[str | None] = _points_to("sessions.id")
    git_commit_hash: Mapped[str] = mapped_column(index=True)
    git_branch: Mapped[str | None]
    created_at: Mapped[str] = mapped_column(index=True)
    message: Mapped[str]
    diff_summary: Mapped[str]
    files: Mapped[list[Any]]


# Records: the log, and its fold


class OperationRow(Base):
    __tablename__ = "operations"
    id: Mapped[str] = mapped_column(primary_key=True)
    record_id: Mapped[str] = mapped_column(index=True)
    type: Mapped[str]
    clone: Mapped[str]
    clock: Mapped[int] = mapped_column(index=True)
    at: Mapped[str]
    author: Mapped[str]
    format: Mapped[int]
    shareable: Mapped[bool]
    local: Mapped[dict[str, Any] | None]
    payload: Mapped[dict[str, Any] | None]


class Decision(Base):
    """Records of every kind. The small columns come first: ranking reads them without reaching the long ones."""

    __tablename__ = "decisions"
    number: Mapped[int] = mapped_column(primary_key=True)  # explicit, so that VACUUM keeps the full-text rowids
    id: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[str]
    status: Mapped[str]
    superseded_by_id: Mapped[str | None] = mapped_column(index=True)
    quality: Mapped[float]
    term_count: Mapped[int] = mapped_column(index=True)
    created_at: Mapped[str] = mapped_column(index=True)
    updated_at: Mapped[str]
    auto_promotion_reset_at: Mapped[str | None]
    author: Mapped[str]
    source: Mapped[str]
    branch: Mapped[str | None]
    session_id: Mapped[str | None]
    text_hash: Mapped[str]
    title: Mapped[str]
    scope: Mapped[str | None]
    tags: Mapped[list[Any]]
    rejected_alternatives: Mapped[list[Any]]
    supporting_evidence: Mapped[list[Any]]
    rationale: Mapped[str | None]


class AnchorRow(Base):
    __tablename__ = "anchors"
    decision_id: Mapped[str] = _child_of("decisions.id", primary_key=True)
    kind: Mapped[str] = mapped_column(primary_key=True, index=True)
    target: Mapped[str] = mapped_column(primary_key=True)
    path: Mapped[str] = mapped_column(index=True)  # the target without its symbol
    baseline_commit: Mapped[str | None]
    baseline_hash: Mapped[str | None]
    uncommitted: Mapped[bool]


class OutcomeRow(Base):
    __tablename__ = "outcomes"
    id: Mapped[str] = mapped_column(primary_key=True)
    decision_id: Mapped[str] = _child_of("decisions.id", index=True)
    outcome_type: Mapped[str]
    inferred: Mapped[bool]
    created_at: Mapped[str]
    author: Mapped[str]
    retrieval_selection_id: Mapped[str | None]
    session_id: Mapped[str | None]
    turn_id: Mapped[str | None]
    note: Mapped[str | None]


# Derived, and never shared


class Drift(Base):
    """A decision whose anchors have changed in one worktree."""

    __tablename__ = "drift"
    decision_id: Mapped[str] = _child_of("decisions.id", primary_key=True)
    worktree: Mapped[str] = mapped_column(primary_key=True)
    changed_files: Mapped[list[Any]]


class Vector(Base):
    __tablename__ = "vectors"
    number: Mapped[int] = _child_of("decisions.number", primary_key=True)
    signs: Mapped[bytes] = mapped_column(index=True)  # the index is what the hook scans: a tenth of the table
    vector: Mapped[bytes]


class Word(Base):
    """Words of this repository's decisions that the machine's word table lacks, by stem."""

    __tablename__ = "words"
    word: Mapped[str] = mapped_column(primary_key=True)
    vector: Mapped[bytes]


# What was shown, and what came of it


class RetrievalEvent(Base):
    __tablename__ = "retrieval_events"
    id: Mapped[str] = mapped_column(primary_key=True)
    session_id: Mapped[str | None] = _points_to("sessions.id")
    turn_id: Mapped[str | None] = _points_to("turns.id")
    source: Mapped[str]
    missed: Mapped[bool] = mapped_column(index=True)
    latency_ms: Mapped[int | None]
    created_at: Mapped[str]


class RetrievalSelection(Base):
    __tablename__ = "retrieval_selections"
    id: Mapped[str] = mapped_column(primary_key=True)
    retrieval_event_id: Mapped[str] = _child_of("retrieval_events.id", index=True)
    result_type: Mapped[str]
    result_id: Mapped[str] = mapped_column(index=True)
    rank: Mapped[int]
    score: Mapped[float]


class ContextApplication(Base):
    __tablename__ = "context_applications"
    id: Mapped[str] = mapped_column(primary_key=True)
    session_id: Mapped[str | None] = _points_to("sessions.id")
    turn_id: Mapped[str | None] = _points_to("turns.id")
    retrieval_selection_id: Mapped[str | None] = _points_to("retrieval_selections.id")
    source_type: Mapped[str]
    source_id: Mapped[str]
    application_type: Mapped[str]
    note: Mapped[str | None]
    created_at: Mapped[str]
