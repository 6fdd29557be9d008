"""Turning what users name into anchors, each with a baseline to measure later change against."""

from __future__ import annotations

import hashlib
import os
import re
from bisect import bisect_left
from functools import cached_property

from evercontext.domain import anchors
from evercontext.domain.records import Anchor
from evercontext.domain.text import storable
from evercontext.errors import InvalidInputError
from evercontext.locations import Locations
from evercontext.services.project import Project

_MATCHES = "matches"  # the whole baseline of a folder or glob: they mark reach, not content


def target_of(locations: Locations, name: str, base: str | None = None) -> str:
    """A path, folder, glob or `path::symbol`, from the root. It is looked for from `base` first, as a shell would."""
    path, separator, symbol = storable(name).strip().replace("\\", "/").partition("::")
    if not path or len(name) > 1_000:
        raise InvalidInputError(f"{name[:80]!r} is not a path. Give a file, a folder or a glob.")
    if (
        base
        and not os.path.lexists(os.path.join(base, path))
        and os.path.lexists(os.path.join(locations.worktree, path))
    ):
        base = None
    relative = locations.relative(path, base)
    if relative is None:
        raise InvalidInputError(f"{name} is outside the repository. Give a path inside {locations.worktree}.")
    if not relative:
        return "**"
    is_folder = not separator and (path.endswith("/") or os.path.isdir(os.path.join(locations.worktree, relative)))
    return relative + ("/" if is_folder else separator + symbol)


def commit_of(project: Project, revision: str) -> str:
    commit = project.repository.resolve(revision)
    if commit is None:
        raise InvalidInputError(f"{revision!r} is not a commit in this repository. `git log --oneline` lists them.")
    return commit


class Baselines:
    """The worktree as it is now. Git is asked a fixed number of questions, however many anchors there are."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._hashes: dict[str, str | None] = {}

    def anchor(self, target: str) -> Anchor:
        if self.content_hash(target) is None and self._project.privacy.clean(target) != target:
            raise InvalidInputError("A path that does not exist matches a secret or privacy pattern. Leave it out.")
        uncommitted = anchors.path_of(target) in self._uncommitted
        return Anchor(anchors.kind_of(target), target, self._commit, self.content_hash(target), uncommitted)

    def content_hash(self, target: str) -> str | None:
        """None where nothing is there. White space is left out, so line endings and reformatting change nothing."""
        if target not in self._hashes:
            if anchors.kind_of(target) in (anchors.FOLDER, anchors.GLOB):
                self._hashes[target] = _MATCHES if self._anything_matches(target) else None
            else:
                self._hashes[target] = _hash(os.path.join(self._project.locations.worktree, anchors.path_of(target)))
        return self._hashes[target]

    def _anything_matches(self, target: str) -> bool:
        """Only the files below the folders that the target spells out are tried."""
        fixed = re.split(r"[*?]", target)[0]
        folder = fixed[: fixed.rfind("/") + 1]
        below = self._files[bisect_left(self._files, folder) : bisect_left(self._files, folder + "\U0010ffff")]
        return any(anchors.covers(target, path) for path in below)

    @cached_property
    def _commit(self) -> str | None:
        return self._project.repository.resolve("HEAD")

    @cached_property
    def _uncommitted(self) -> set[str]:
        return set(self._project.repository.uncommitted_files())

    @cached_property
    def _files(self) -> list[str]:
        return sorted(self._project.repository.files())


def _hash(path: str) -> str | None:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk.translate(None, b" \t\r\n\f\v"))
    return "sha256-nospace:" + digest.hexdigest()  # named, so that a finer measure can stand beside it
