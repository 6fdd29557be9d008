"""Finding a row by its id, or by the start of it."""

from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from evercontext.errors import NotFoundError
from evercontext.store.models import AgentSession, Candidate, Checkpoint, Decision, RetrievalSelection, Turn

Row = TypeVar("Row", AgentSession, Candidate, Checkpoint, Decision, RetrievalSelection, Turn)

_NAMES = {
    AgentSession: ("session", "`ec session list` shows them."),
    Candidate: ("candidate", "`ec decision candidates list` shows them."),
    Checkpoint: ("checkpoint", "`ec checkpoint list` shows them."),
    Decision: ("decision", "`ec decision list` shows them."),
    RetrievalSelection: ("selection", "Use one from an injected block or a search result."),
    Turn: ("turn", "`ec session show` lists a session's turns."),
}


def find(session: Session, model: type[Row], prefix: str) -> Row:
    prefix = prefix.strip().strip("`")
    noun, hint = _NAMES[model]
    starts_so = select(model).where(model.id >= prefix, model.id < prefix + "\U0010ffff").order_by(model.id).limit(3)
    rows = session.scalars(starts_so).all() if prefix and prefix.isprintable() else []
    if not rows:
        raise NotFoundError(f"No {noun} has an id that starts with {prefix!r}. {hint}")
    if len(rows) > 1 and rows[0].id != prefix:
        raise NotFoundError(f"{prefix!r} fits several {noun}s ({', '.join(row.id for row in rows)}). Give more of it.")
    return rows[0]
