"""Checking a decision against the code, and setting its status by hand."""

from __future__ import annotations

from sqlalchemy import delete

from evercontext.domain import anchors, lifecycle
from evercontext.domain.records import Anchor, Record
from evercontext.errors import InvalidInputError
from evercontext.services.anchoring import Baselines
from evercontext.services.decision_views import checked_choice, get_decision
from evercontext.services.project import Data, Project
from evercontext.store import log
from evercontext.store.lookup import find
from evercontext.store.models import Decision, Drift


def check_staleness(project: Project, decision_id: str, *, remember: bool) -> Data:
    """Which anchors no longer hold what they did. What is remembered holds for this worktree alone."""
    record = _load(project, decision_id)
    now = Baselines(project)
    # An anchor that had nothing behind it names work still to be done, and doing it is no change of mind.
    changed = sorted(
        anchor.target
        for anchor in _path_anchors(record)
        if anchor.baseline_hash is not None and anchor.baseline_hash != now.content_hash(anchor.target)
    )
    if remember and project.db.writable:
        key = {"decision_id": record.id, "worktree": project.locations.worktree_key}
        with project.db.write() as db:
            db.execute(delete(Drift).filter_by(**key))
            if changed:
                db.add(Drift(**key, changed_files=changed))
    status = get_decision(project, record.id)["staleness_status"]
    return {"decision_id": record.id, "stale": bool(changed), "changed_files": changed, "staleness_status": status}


def set_status(project: Project, decision_id: str, status: str) -> Data:
    """`fresh` is the reset: it lifts a promotion, restarts the count towards the next, and takes new baselines."""
    status = checked_choice("status", status, lifecycle.STATUSES)
    known = _load(project, decision_id)
    now = Baselines(project)
    baselines = [vars(now.anchor(each.target)) for each in _path_anchors(known) if status == lifecycle.FRESH]
    with project.db.write() as db:
        record = log.load(db, [known.id])[known.id]
        if status == lifecycle.STALE and (record.promotions or record.superseded_by_id):
            raise InvalidInputError(f"This decision is {record.status}. Only `--status fresh` brings it back.")
        changes: list[log.Change] = [(record.id, "status", {"status": status, "clears": sorted(record.promotions)})]
        if baselines:
            changes.append((record.id, "reanchor", {"anchors": baselines}))
            db.execute(delete(Drift).where(Drift.decision_id == record.id))
        log.write(db, project.author, changes)
    return get_decision(project, record.id)


def _load(project: Project, decision_id: str) -> Record:
    with project.db.read() as db:
        decision_id = find(db, Decision, decision_id).id
        return log.load(db, [decision_id])[decision_id]


def _path_anchors(record: Record) -> list[Anchor]:
    return [anchor for anchor in record.anchors.values() if anchor.kind in anchors.PATH_KINDS]
