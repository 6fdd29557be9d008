"""Keeping assessments in step with git. The worker does this, and whatever reads them and finds it undone."""

from __future__ import annotations

from contextlib import suppress

from evercontext import journal
from evercontext.errors import GitError, StoreError
from evercontext.services.futures import reverts, rules
from evercontext.services.project import Project


def catch_up(project: Project) -> None:
    """A read can still answer if the store is busy."""
    if not project.db.writable or project.config.failed_closed:
        return
    with suppress(StoreError), project.db.waiting(2):
        rules.catch_up(project)
        try:
            reverts.catch_up(project)
        except GitError as error:
            journal.note(project.locations, "looking for reverts", error)
