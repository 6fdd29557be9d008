"""The graph's terms: nodes, edges with their evidence, and choosing fairly among them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import chain, zip_longest
from typing import Any, NamedTuple, TypeVar

from evercontext.domain.anchors import COMMIT, FILE, FOLDER, GLOB, SYMBOL

SESSION, TURN, AGENT, EVENT, DECISION, TAG = "session", "turn", "agent", "event", "decision", "tag"
ERROR, TICKET, LIBRARY = ENTITIES = ("error", "ticket", "library")
# The most telling first.
TYPES = (DECISION, COMMIT, FILE, TURN, SESSION, *ENTITIES, SYMBOL, EVENT, AGENT, TAG, FOLDER, GLOB)
MET, FIXED, MENTIONED = "ran_into", "fixed", "mentioned"
CHANGED, READ, TOUCHED, COVERS, SHOWN = "changed", "read", "touched", "covers", "was_shown"
WEAK = (READ, COVERS, SHOWN)
HUB = 25  # more edges of one relation at one node say little about any of them
WIDELY_READ = 10  # reads say less, and sooner
MAX_HOPS = 3

Node = tuple[str, str]  # its type, and its id, hash, path or name
Item = TypeVar("Item")


class Edge(NamedTuple):
    """It reads as a sentence: source, relation, target. The evidence has at least a `kind` and an `id`."""

    source: Node
    relation: str
    target: Node
    evidence: dict[str, Any]

    def beyond(self, node: Node) -> Node:
        return self.target if node == self.source else self.source

    def describe(self) -> dict[str, Any]:
        ends = {"source": name_of(self.source), "target": name_of(self.target)}
        return ends | {"relation": self.relation, "evidence": self.evidence}


def name_of(node: Node) -> str:
    return ":".join(node)


def rank_of(kind: str) -> int:
    return TYPES.index(kind) if kind in TYPES else len(TYPES)


def distinct(edges: Iterable[Edge]) -> list[Edge]:
    """The first of those that say the same. To have changed a file takes in having read it."""
    first: dict[tuple[Node, str, Node], Edge] = {}
    for edge in edges:
        first.setdefault(edge[:3], edge)
    return [
        edge
        for edge in first.values()
        if edge.source != edge.target and not (edge.relation == READ and (edge.source, CHANGED, edge.target) in first)
    ]


def by_end(edges: Iterable[Edge]) -> dict[Node, list[Edge]]:
    found = defaultdict(list)
    for edge in edges:
        found[edge.source].append(edge)
        found[edge.target].append(edge)
    return found


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def in_turns(groups: Iterable[Iterable[Item]]) -> list[Item]:
    """The first of each, then the second of each, so that no group crowds out another."""
    return [item for item in chain.from_iterable(zip_longest(*groups)) if item is not None]
