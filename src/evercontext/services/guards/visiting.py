"""For a checkout in which `ec` was never set up, as in CI: the team's records, in a store that is thrown away."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

from evercontext.errors import GitError
from evercontext.git.shadow import Branch
from evercontext.git.transport import Transport
from evercontext.locations import Locations
from evercontext.services import staleness
from evercontext.services.opening import open_project
from evercontext.services.project import Progress, Project, locate, no_progress
from evercontext.services.sharing import receiving
from evercontext.services.sharing.destinations import PATIENCE, destinations
from evercontext.services.sharing.exchange import has_remote


@contextmanager
def open_or_visit(start: str = ".", progress: Progress = no_progress) -> Iterator[tuple[Project, list[str]]]:
    """With warnings."""
    here = locate(start)
    if os.path.isdir(here.state):
        with open_project(start) as project:
            yield project, []
        return
    with (
        TemporaryDirectory() as state,
        Project(Locations(here.worktree, here.git_dir, here.common_dir, state)) as project,
    ):
        warnings = _take_in(project, progress)
        with suppress(GitError):  # it follows renames, as far as the history is there
            staleness.refresh(project, project.head(), None)
        yield project, warnings


def _take_in(project: Project, progress: Progress) -> list[str]:
    """The branch is fetched only if the checkout has no copy of it."""
    where = destinations(project.config)[0]
    tip = next(filter(None, map(project.repository.resolve, (where.tracking, where.ref, where.local))), None)
    if not tip and has_remote(project, where.remote):
        progress("Fetching", 0, 0)
        Transport(project.locations.worktree, time.monotonic() + PATIENCE).fetch(
            where.remote, where.ref, where.tracking
        )
        tip = project.repository.resolve(where.tracking)
    if not tip:
        return [f"Nothing was checked: there is no store here, and no {where.ref.removeprefix('refs/heads/')} to read."]
    skipped = receiving.read_records(project, Branch(project.repository, tip), progress)
    return [f"{path} on the shared branch {reason}." for path, reason in sorted(skipped.items())[:10]]
