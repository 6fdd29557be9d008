"""Plain-text search of what was captured."""

from __future__ import annotations

from evercontext.domain.terms import stem, words
from evercontext.domain.text import one_line, storable
from evercontext.errors import InvalidInputError
from evercontext.services.project import Data, Project
from evercontext.services.sessions import describe_session, describe_turns
from evercontext.store import search_index
from evercontext.store.models import AgentSession, Turn

_SNIPPET = 160


def search_turns(project: Project, query: str, limit: int = 20) -> list[Data]:
    with project.db.read() as db:
        turns = describe_turns(db, search_index.find_rows(db, Turn, checked_query(query), limit))
    return [turn | {"snippet": _snippet(query, turn["user_message"], turn["assistant_summary"])} for turn in turns]


def search_sessions(project: Project, query: str, limit: int = 20) -> list[Data]:
    with project.db.read() as db:
        sessions = map(describe_session, search_index.find_rows(db, AgentSession, checked_query(query), limit))
        return [session | {"snippet": _snippet(query, session["session_summary"])} for session in sessions]


def checked_query(query: str) -> str:
    if not query.strip():
        raise InvalidInputError("The query is empty. Give a word or two to look for.")
    return storable(query.strip())[:5_000]


def _snippet(query: str, *texts: str | None) -> str:
    text = one_line(" → ".join(filter(None, texts)))
    lower = text.lower()
    needles = [query.lower(), *words(query), *map(stem, words(query))]
    at = next((found for needle in needles if (found := lower.find(needle)) >= 0), 0)
    start = 0 if at < _SNIPPET // 2 else at - _SNIPPET // 4
    return "…" * (start > 0) + text[start : start + _SNIPPET] + "…" * (start + _SNIPPET < len(text))
