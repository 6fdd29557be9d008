"""Keeping assessments in step with git. The worker does this, and whatever reads them and finds it undone."""

from __future__ import annotations

from contextlib import suppress

from evercontext.errors import StoreError
from evercontext.services.futures import rules
from evercontext.services.project import Project
from evercontext.store import meta

_STAMP = "assessed"


def catch_up(project: Project) -> None:
    if not project.db.writable or project.config.failed_closed:
        return
    with project.db.read() as db:
        if meta.get(db, _STAMP) == rules.stamp(db):
            return
    with suppress(StoreError), project.db.waiting(2), project.db.write() as db:  # a read can still answer
        rules.derive(db)
        meta.put(db, _STAMP, rules.stamp(db))
