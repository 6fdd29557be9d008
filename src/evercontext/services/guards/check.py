"""`ec check`: the violations that a diff adds, and the decisions that it touches."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from evercontext.domain import anchors, guards, lifecycle
from evercontext.domain.guards import Guard, Violation
from evercontext.domain.text import storable
from evercontext.errors import InvalidInputError
from evercontext.git import blobs, differences
from evercontext.git.differences import Difference
from evercontext.providers.symbols import line_spans
from evercontext.searching import Searcher
from evercontext.services.anchoring import commit_of
from evercontext.services.decision_views import describe, describe_links
from evercontext.services.project import Data, Progress, Project, no_progress
from evercontext.services.retrieval import open_index

_SECONDS_EACH, _SECONDS = 2.0, 120.0
_SHOWN = ("id", "title", "rationale", "rejected_alternatives", "staleness_status", "forbid", "require", "enforce")
_MAX_TEXT = 300


def check(
    project: Project,
    *,
    staged: bool = False,
    base: str | None = None,
    index_file: str | None = None,
    progress: Progress = no_progress,
) -> Data:
    """By default of what is uncommitted. `index_file` is the index of a commit that is under way."""
    if staged and base:
        raise InvalidInputError("Give --staged or --base, not both.")
    head, warnings = project.head(), list[str]()
    if staged:
        changed = differences.staged(project.repository, head, {"GIT_INDEX_FILE": index_file} if index_file else {})
    else:
        changed = differences.in_worktree(
            project.repository, _fork_point(project, base, head, warnings) if base else head, head
        )
    everything = guards_of(project)
    found, touched = (
        violations_in(project, everything, changed, warnings, staged=staged, progress=progress),
        _touched(project, changed),
    )
    with project.db.read() as db:
        decisions = {
            each["id"]: each for each in describe(project, db, list({*touched, *(v.decision_id for v in found)}))
        }
    in_force = [each for each in decisions.values() if each["staleness_status"] in (lifecycle.FRESH, lifecycle.STALE)]
    listed = [_describe(project, each, decisions[each.decision_id]) for each in found if each.decision_id in decisions]
    return {
        "ok": all(each["waived"] for each in listed),
        "violations": [each for each in listed if not each["waived"]],
        "waived": [each for each in listed if each["waived"]],
        "decisions": [
            {name: each[name] for name in _SHOWN} | {"files": touched[each["id"]]}
            for each in sorted(in_force, key=lambda each: each["title"])
        ],
        "files_checked": len(changed),
        "guards": len(everything),
        "warnings": warnings,
    }


def guards_of(project: Project) -> list[Guard]:
    with open_index(project) as index:
        return index.guards()


def violations_in(
    project: Project,
    everything: Sequence[Guard],
    changed: Sequence[Difference],
    warnings: list[str],
    *,
    staged: bool = False,
    seconds: float = _SECONDS,
    progress: Progress = no_progress,
) -> list[Violation]:
    """What could not be checked is added to `warnings`."""
    found = []
    with blobs.reader(project.repository) as read, Searcher(min(_SECONDS_EACH, seconds / 5), seconds) as searcher:
        for at, each in enumerate(sorted(changed, key=lambda each: each.path)):
            progress("Checking", at, len(changed))
            if governing := list(_governing(everything, each)):
                after = (read(each.after) if each.after else None) if staged else _on_disk(project, each.path)
                if after and len(after) > guards.MAX_BYTES:
                    warnings.append(
                        f"{storable(each.path)} is over {guards.MAX_BYTES // 1_000_000} MB, and was not checked."
                    )
                elif change := _change(each, after, read):
                    found += guards.violations(governing, change, searcher.matching, line_spans)
    slow = [
        each.decision_id[:8] for each in everything if any(pattern in searcher.failed for _, pattern in each.patterns)
    ]
    warnings += [f"A pattern of decision {each} is too slow or not valid, and was not checked." for each in slow]
    return found


def _governing(everything: Sequence[Guard], difference: Difference) -> Iterator[Guard]:
    """A link follows its file only once the rename is committed."""
    for guard in everything:
        for target in list(guard.targets) if difference.old_path != difference.path else ():
            if anchors.path_of(target) == difference.old_path:
                guard.targets.append(difference.path + target[len(difference.old_path) :])
        if guard.covering(difference.path):
            yield guard


def _change(difference: Difference, after: bytes | None, read: Callable[[str], bytes | None]) -> guards.Change | None:
    before = read(difference.before) if difference.before else None
    text = guards.as_text(after) if after else None
    return guards.Change(difference.path, None if before is None else guards.as_text(before), text) if text else None


def _on_disk(project: Project, path: str) -> bytes | None:
    whole = os.path.join(project.locations.worktree, path)
    if not os.path.isfile(whole) or os.path.islink(whole):
        return None
    with open(whole, "rb") as file:
        return file.read(guards.MAX_BYTES + 1)


def _fork_point(project: Project, base: str, head: str | None, warnings: list[str]) -> str:
    commit = commit_of(project, base)
    fork = project.repository.run("merge-base", commit, head) if head else None
    if not fork:
        warnings.append(
            f"HEAD and {base} share no commit here, so they are compared as they stand. Fetch more history."
        )
    return fork or commit


def _touched(project: Project, changed: Sequence[Difference]) -> dict[str, list[str]]:
    """By decision, the changed files that it governs."""
    named: dict[str, set[str]] = defaultdict(set)  # by each path and folder that an anchor could spell
    for each in changed:
        for name in {name for path in (each.path, each.old_path) for name in (path, *anchors.folders_above(path))}:
            named[name].add(storable(each.path))
    found: dict[str, list[str]] = defaultdict(list)
    with project.db.read() as db:
        for decision_id, links in describe_links(project, db).items():
            targets = [link["current"] for link in links if link["kind"] in anchors.PATH_KINDS]
            paths = {path for target in targets for path in named.get(anchors.path_of(target), ())}
            globs = [target for target in targets if anchors.kind_of(target) == anchors.GLOB]
            paths |= {storable(each.path) for glob in globs for each in changed if anchors.covers(glob, each.path)}
            found |= {decision_id: sorted(paths)} if paths else {}
    return found


def _describe(project: Project, violation: Violation, decision: Data) -> Data:
    """The line may be the very secret that is forbidden, and a CI log is public."""
    privacy = project.privacy_with({}, outbound=True)
    withheld = privacy.excludes_file(violation.path) or privacy.excludes(violation.text)
    return vars(violation) | {
        "path": storable(violation.path),
        "text": "" if withheld else privacy.clean(violation.text[:20_000], _MAX_TEXT),
        "title": decision["title"],
        "rationale": decision["rationale"],
    }
