"""Running guards over the files that differ from a commit."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import cached_property

from evercontext.domain import anchors, guards
from evercontext.domain.guards import Change, Guard, Violation
from evercontext.domain.text import storable
from evercontext.git import blobs
from evercontext.git.differences import Difference
from evercontext.providers.symbols import line_spans
from evercontext.searching import Searcher
from evercontext.services.hook_view import open_index
from evercontext.services.project import Progress, Project, no_progress

_SECONDS_EACH, _SECONDS, _TRIES = 2.0, 120.0, 3
_MAX_GONE = 50


class Inspection:
    """`merged` is the other parent of a merge under way. `unchecked` says, in sentences, what could not be checked."""

    def __init__(
        self, project: Project, changed: Sequence[Difference], *, staged: bool = False, merged: str | None = None
    ) -> None:
        self._project, self._changed, self._staged, self._merged = project, changed, staged, merged
        with open_index(project) as index:
            self.guards = index.guards()
        self.unchecked: list[str] = []

    def run(self, seconds: float = _SECONDS, progress: Progress = no_progress) -> list[Violation]:
        found: list[Violation] = []
        searcher = Searcher(min(_SECONDS_EACH, seconds / 5), seconds, _TRIES)
        with blobs.reader(self._project.repository) as self._read, searcher:
            for at, each in enumerate(sorted(self._changed, key=lambda each: each.path)):
                progress("Checking", at, len(self._changed))
                found += self._in_file(each, searcher)
        slow = (each for each in self.guards if any(pattern in searcher.failed for _, pattern in each.patterns))
        self.unchecked += [f"A pattern of decision {each.decision_id[:8]} is too slow or not valid." for each in slow]
        return found

    def _in_file(self, difference: Difference, searcher: Searcher) -> Iterator[Violation]:
        governing = [guard for guard in self.guards if self._governs(guard, difference)]
        if not governing or (after := self._after(difference)) is None:
            return
        path, (old_path, before) = difference.path, self._before(difference, after)
        others = [self._text(f"{self._merged}:{path}")] if self._merged else []
        for guard in governing:
            was_its = any(anchors.covers(target, old_path) for target in guard.targets + guard.linked_as)
            is_named = path in map(anchors.path_of, guard.targets)
            ours = before if was_its or is_named else None  # a file that is moved into a folder is new to its guard
            found = [
                {
                    each.key: each
                    for each in guards.violations([guard], Change(path, text, after), searcher.matching, line_spans)
                }
                for text in (ours, *others)
            ]
            yield from (each for key, each in found[0].items() if key in found[-1])

    def _governs(self, guard: Guard, difference: Difference) -> bool:
        """A link follows its file or folder only once the move is committed."""
        for target in guard.covering(difference.old_path) if difference.old_path != difference.path else ():
            linked = anchors.path_of(target)
            is_folder = anchors.kind_of(target) == anchors.FOLDER
            if linked == difference.old_path or (is_folder and not os.path.isdir(self._whole(linked))):
                guard.targets.append(difference.path + target[len(linked) :])
        return bool(guard.covering(difference.path))

    def _after(self, difference: Difference) -> str | None:
        """None for what is gone, or no text."""
        data, whole = None, self._whole(difference.path)
        if self._staged:
            data = self._read(difference.after) if difference.after else None
        elif os.path.isfile(whole) and not os.path.islink(whole):
            with open(whole, "rb") as file:
                data = file.read(guards.MAX_BYTES + 1)
        text = None if data is None else guards.as_text(data)
        if text and len(data or b"") > guards.MAX_BYTES:
            self.unchecked.append(f"{storable(difference.path)} is over {guards.MAX_BYTES // 1_000_000} MB.")
            return None
        return text

    def _before(self, difference: Difference, after: str) -> tuple[str, str | None]:
        """Its name and its text. Git sees no rename in a plain `mv`; having most lines of a file that is gone tells."""
        if (before := self._text(difference.before)) is not None or self._staged:
            return difference.old_path, before
        lines = set(after.splitlines())
        shares = {
            path: len(lines & old) / len(lines | old)
            for path, text in self._gone.items()
            if (old := set(text.splitlines()))
        }
        best = max(shares, key=shares.__getitem__, default=None)
        return (best, self._gone[best]) if best and shares[best] >= 0.5 else (difference.path, None)

    @cached_property
    def _gone(self) -> dict[str, str]:
        gone = [each for each in self._changed if not os.path.lexists(self._whole(each.path))][:_MAX_GONE]
        return {each.path: self._text(each.before) or "" for each in gone}

    def _text(self, blob: str | None) -> str | None:
        data = self._read(blob) if blob else None
        return None if data is None else guards.as_text(data)

    def _whole(self, path: str) -> str:
        return os.path.join(self._project.locations.worktree, path)
