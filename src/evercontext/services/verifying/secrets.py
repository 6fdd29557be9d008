"""Secrets and personal data in records, old versions included, and taking them out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from evercontext.domain import sensitive
from evercontext.domain.records import GLOBAL, Operation
from evercontext.domain.redaction import REDACTED
from evercontext.services import decisions, global_notes
from evercontext.services.decision_views import get_decision
from evercontext.services.guards import acceptance
from evercontext.services.privacy import Privacy
from evercontext.services.project import Caller, Data, Project
from evercontext.services.purging import scrubbing
from evercontext.services.sharing import outbound
from evercontext.services.verifying.problems import ERROR, WARNING, problem
from evercontext.store import log
from evercontext.store.lookup import find
from evercontext.store.models import Decision, OperationRow

_NAMES = (
    "anchors",
    "attachments",
    "origin",
    "branch",
    "approved_by",
)  # of files and people, which are meant to be there


def found_in(privacy: Privacy, operations: Sequence[Operation]) -> Iterator[Data]:
    """By today's patterns, which may be stricter than those that the text once passed."""

    @cache
    def secret_in(text: str) -> str | None:
        return sensitive.secret_kind(text) if privacy.clean(text).count(REDACTED) > text.count(REDACTED) else None

    secrets: dict[str, str] = {}
    personal: dict[str, str] = {}
    for operation in (each for each in operations if each.payload and each.type != "redact"):
        payload = operation.payload or {}
        for kind in filter(None, map(secret_in, sensitive.texts_in(outbound.users_fields(payload)))):
            secrets.setdefault(operation.record_id, kind)
        for text in sensitive.texts_in(list(_prose(payload).values())) if operation.shareable else ():
            for kind in sensitive.personal_kinds(text):
                personal.setdefault(operation.record_id, kind)
    for name, kind in secrets.items():
        yield problem(ERROR, "secret", name, f"It holds what looks like {kind}.", "decision", "redact", name)
    for name, kind in personal.items():
        message = f"It holds what looks like {kind}."
        yield problem(WARNING, "personal", name, message, "decision", "redact", name, "--personal")


def redact(project: Project, caller: Caller, record_id: str, *, personal: bool = False) -> Data:
    """In every version of the record, here and, after a sync, in the team's stores."""
    privacy = outbound.privacy_of(project)
    author = privacy.clean(project.author)
    with project.db.write() as db:
        row = find(db, Decision, record_id)
        acceptance.require_user(caller, row)
        record_id, was_accepted, its_own = row.id, row.accepted, OperationRow.record_id == row.id
        changes = outbound.redactions(privacy, log.operations(db, its_own))
        log.write(db, author, changes)
        more = list(_without_personal(log.operations(db, its_own))) if personal else []
        log.write(db, author, more)
        if was_accepted:
            acceptance.accept_rule(db, record_id)
        if row.source == GLOBAL:
            global_notes.rewrite(log.operations(db, its_own))
    scrubbing.scrub_if_due(project)
    decisions.embed_later(project)
    now, changed = get_decision(project, record_id), bool(changes or more)
    advice = f"If it was synced, the shared branch keeps the old text until `ec purge decision {record_id[:8]}"
    warnings = [advice + " --execute --rewrite-history`. Replace a secret that has left this machine."]
    return now | {"redacted": changed, "warnings": warnings * (changed and not now["private"])}


def _without_personal(operations: Sequence[Operation]) -> Iterator[log.Change]:
    for each in (each for each in operations if each.payload and each.type != "redact"):
        payload = each.payload or {}
        if (cleaned := payload | _mapped(sensitive.without_personal, _prose(payload))) != payload:
            yield each.record_id, "redact", {"operation": each.id, "author": each.author, "payload": cleaned}


def _prose(payload: Data) -> Data:
    return {name: value for name, value in payload.items() if name not in _NAMES}


def _mapped(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _mapped(change, each) for name, each in value.items()}
    if isinstance(value, list):
        return [_mapped(change, each) for each in value]
    return change(value) if isinstance(value, str) else value
