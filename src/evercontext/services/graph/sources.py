"""Where edges come from. A new type of node needs a function here, and one in nodes.py if it has a label of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from evercontext.domain.graph import Edge, distinct
from evercontext.services.graph import activity, entities, links
from evercontext.services.graph.view import Asked

Source = Callable[[Asked], Iterable[Edge]]  # it may give more than was asked for

OF_WORK: tuple[Source, ...] = (
    activity.files_in_calls,
    activity.files_in_edits,
    activity.files_of_shared_turns,
    activity.commits_of_turns,
    activity.commits_of_edits,
)
ALL: tuple[Source, ...] = (
    activity.turns_of_sessions,
    links.of_records,
    links.quotes,
    links.outcomes,
    *OF_WORK,
    activity.sessions_of_commits,
    activity.files_of_commits,
    activity.subagents,
    activity.events,
    entities.of_fixes,
    entities.of_turns,
    links.showings,
)


def edges_of(asked: Asked, sources: Sequence[Source] = ALL) -> list[Edge]:
    """Where several sources give the same edge, the evidence is the first one's."""
    found = (edge for source in sources for edge in source(asked))
    return distinct(edge for edge in found if edge.source in asked.nodes or edge.target in asked.nodes)
