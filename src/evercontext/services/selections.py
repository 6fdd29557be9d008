"""The record of which decisions were put before whom."""

from __future__ import annotations

from sqlalchemy import select
from sqlalchemy.orm import Session

from evercontext.services.project import Data
from evercontext.services.sessions import find_turn, known_session
from evercontext.store.models import RetrievalEvent, RetrievalSelection


def record(db: Session, event: Data, at: str) -> None:
    session_id = known_session(db, event.get("session"))  # none while capture is off
    turn = find_turn(db, session_id, event.get("prompt_id")) if session_id else None
    db.add(
        RetrievalEvent(
            id=event["id"],
            session_id=session_id,
            turn_id=turn.id if turn else None,
            source=event["source"],
            missed=event.get("missed", False),
            latency_ms=event.get("latency_ms"),
            created_at=at,
        )
    )
    db.flush()
    db.add_all(
        RetrievalSelection(
            id=shown["id"],
            retrieval_event_id=event["id"],
            result_type="decision",
            result_id=shown["decision"],
            rank=rank,
            score=shown["score"],
        )
        for rank, shown in enumerate(event["selections"], 1)
    )


def latest_selection(db: Session, decision_id: str, session_id: str | None) -> str | None:
    """When the session was last shown this decision, for an outcome that does not say."""
    shown = select(RetrievalSelection.id).join(RetrievalEvent).where(RetrievalSelection.result_id == decision_id)
    here = shown.where(RetrievalEvent.session_id == session_id).order_by(RetrievalEvent.created_at.desc())
    return db.scalar(here.limit(1)) if session_id else None
