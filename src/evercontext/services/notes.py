"""Preferences and rules: records that are one sentence, for this repository or for all of the user's."""

from __future__ import annotations

from uuid import uuid4

from evercontext import config
from evercontext.domain import moments
from evercontext.domain.notes import KINDS
from evercontext.domain.records import GLOBAL, Operation
from evercontext.errors import InvalidInputError
from evercontext.git.repository import Repository
from evercontext.locations import discover
from evercontext.services import decisions, drafts, global_notes
from evercontext.services.decision_views import checked_choice
from evercontext.services.privacy import Privacy
from evercontext.services.project import Caller, Data, Project


def add_note(project: Project, caller: Caller, kind: str, text: str, rationale: str | None = None) -> Data:
    kind = checked_choice("kind of note", kind, KINDS)
    return decisions.create_decision(project, caller, text, kind=kind, rationale=rationale)


def add_global_note(kind: str, text: str, rationale: str | None = None, start: str = ".") -> Data:
    """It needs no repository."""
    settings = config.load(discover(start))
    if settings.flag("decisions.review_agent_writes") and Caller().is_agent:
        raise InvalidInputError("What agents record is reviewed here, and a global note cannot be. Leave out --global.")
    privacy = Privacy(settings, {}, lambda _: None)
    fields = {
        "kind": checked_choice("kind of note", kind, KINDS),
        **drafts.checked(privacy, title=text, rationale=rationale),
    }
    author, payload = Repository(start).user_name(), fields | {"source": GLOBAL, "by_agent": Caller().is_agent}
    operation = Operation(str(uuid4()), str(uuid4()), "create", GLOBAL, 0, moments.now(), author, payload)
    global_notes.add(operation)
    return {
        "id": operation.record_id,
        **fields,
        "global": True,
        "warnings": decisions.redacted([text, rationale], fields),
    }
