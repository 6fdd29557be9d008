"""Checkpoints: commits, tied to the session that made them where that is known."""

from __future__ import annotations

import os
from uuid import uuid4

from sqlalchemy import select
from sqlalchemy.orm import Session

from evercontext.git.repository import Repository
from evercontext.services.privacy import Privacy
from evercontext.services.project import Data, Project
from evercontext.services.sessions import active_sessions, known_session
from evercontext.store.lookup import find
from evercontext.store.models import AgentSession, Checkpoint, ToolCall

_MAX_FILES = 1_000


def record_commit(project: Project, privacy: Privacy, db: Session, event: Data, at: str) -> None:
    # The hook reads HEAD from git's files. Where refs are kept otherwise, HEAD as it is now has to do.
    commit = event["commit"] or (os.path.isdir(event["path"]) and Repository(event["path"]).resolve("HEAD"))
    if not commit or db.scalar(select(Checkpoint.id).where(Checkpoint.git_commit_hash == commit).limit(1)):
        return
    summary = project.repository.summary(commit)
    files = [path for path in summary.files[:_MAX_FILES] if not privacy.excludes_file(path)]
    db.add(
        Checkpoint(
            id=str(uuid4()),
            session_id=known_session(db, event["session"]) or _session_that_edited(db, event["worktree"], files),
            git_commit_hash=commit,
            git_branch=event["branch"],
            created_at=at,
            message="" if privacy.excludes(summary.subject) else privacy.clean(summary.subject, 500),
            diff_summary=summary.stat,
            files=privacy.clean_json(files),
        )
    )


def list_checkpoints(project: Project, session_id: str | None = None, limit: int = 20) -> list[Data]:
    with project.db.read() as db:
        newest = select(Checkpoint).order_by(Checkpoint.created_at.desc()).limit(limit)
        if session_id:
            newest = newest.where(Checkpoint.session_id == find(db, AgentSession, session_id).id)
        names = ("id", "session_id", "created_at", "message", "diff_summary", "files")
        return [
            {name: getattr(row, name) for name in names}
            | {"commit_hash": row.git_commit_hash, "branch": row.git_branch}
            for row in db.scalars(newest)
        ]


def _session_that_edited(db: Session, worktree: str, files: list[str]) -> str | None:
    active = active_sessions(worktree).with_only_columns(AgentSession.id)
    edits = select(ToolCall.session_id).where(
        ToolCall.edited, ToolCall.file.in_(files), ToolCall.session_id.in_(active)
    )
    return db.scalar(edits.order_by(ToolCall.number.desc()).limit(1))
