"""The decisions that govern a path, or some of its lines."""

from __future__ import annotations

from collections.abc import Iterator

from sqlalchemy import select

from evercontext.domain import anchors, lifecycle
from evercontext.domain.lifecycle import Visibility
from evercontext.providers import symbols
from evercontext.services.contents import Contents
from evercontext.services.decision_views import describe, describe_links
from evercontext.services.file_history import FileHistory
from evercontext.services.project import Data
from evercontext.store.models import Decision

_CLOSEST_FIRST = (anchors.SYMBOL, anchors.FILE, anchors.COMMIT, anchors.CHECKPOINT, anchors.GLOB, anchors.FOLDER)


def decisions_for(file: FileHistory, span: range | None) -> list[Data]:
    """The closest link first. A superseded one gives way to its successor; a contradicted one is left out."""
    matches = sorted(
        _matches(file, span), key=lambda each: (_CLOSEST_FIRST.index(each[1]["kind"]), -len(each[1]["current"]))
    )
    with file.project.db.read() as db:
        rows = {row.id: row for row in db.execute(select(Decision.id, Decision.status, Decision.superseded_by_id))}
        found: dict[str, Data] = {}
        for matched, link in matches:
            shown, _ = Visibility().resolve(
                matched,
                lambda each: rows[each].status if each in rows else lifecycle.SUPERSEDED,
                lambda each: rows[each].superseded_by_id if each in rows else None,
            )
            if shown:
                through = {"matched_by": {"kind": link["kind"], "target": link["current"]}}
                found.setdefault(shown, through | ({"replaces_id": matched} if shown != matched else {}))
        return [decision | found[decision["id"]] for decision in describe(file.project, db, list(found))]


def _matches(file: FileHistory, span: range | None) -> Iterator[tuple[str, Data]]:
    commits = (
        set(file.commits) if span is None else {file.origins[line].commit for line in span if line in file.origins}
    )
    made_by = {each for commit in commits for each in file.rewrites.predecessors(commit)}
    made_by |= {row.id for rows in file.checkpoints(commits).values() for row in rows}
    contents = Contents(file.project, lambda _: None)
    with file.project.db.read() as db:
        links = describe_links(file.project, db)
    for decision_id, link in ((each, link) for each, its_links in links.items() for link in its_links):
        if link["kind"] not in anchors.PATH_KINDS:
            governs = link["kind"] in _CLOSEST_FIRST and link["target"] in made_by
        else:
            governs = anchors.overlap(link["current"], file.path or "**")
        if governs and span is not None and link["kind"] == anchors.SYMBOL and symbols.can_parse(file.path):
            governs = any(
                each.start_line < span.stop and span.start <= each.end_line
                for each in contents.extents(link["current"])
            )
        if governs:
            yield decision_id, link
