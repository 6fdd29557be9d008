"""`ec graph`, and how nodes, edges and neighbours are put in words."""

from __future__ import annotations

from typing import Annotated

import typer

from evercontext.cli.output import short
from evercontext.domain import graph
from evercontext.domain.text import clip, one_line
from evercontext.services.project import Data

app = typer.Typer()

Expand = Annotated[
    int, typer.Option("--expand", min=0, max=graph.MAX_HOPS, metavar="1..3", help="Add neighbours, so many hops away.")
]
AsOf = Annotated[
    str | None, typer.Option("--as-of", metavar="WHEN", help='What held at a date, "2 weeks ago" or a commit.')
]
_BY_ID = (graph.SESSION, graph.TURN, graph.AGENT, graph.EVENT, graph.DECISION, "commit")
_BACKWARDS = {
    "part_of": "has",
    "made_in": "made",
    "recorded_in": "recorded",
    "started_in": "started",
    "governs": "governed by",
    "covers": "covered by",
    "defined_in": "defines",
    "tagged": "on",
    "linked_to": "linked from",
    "superseded_by": "supersedes",
    "learned_from": "gave",
    "contributed_to": "has work of",
    graph.SHOWN: "shown to",
}


def neighbour_lines(rows: list[Data], indent: str = "  ") -> list[str]:
    """A tree: each neighbour is under the one that it was reached through, and its line reads on from that one."""
    lines = []

    def add(row: Data) -> None:
        edge = row["edge"]
        words = relation_words(edge["relation"], backwards=edge["source"] == row["id"])
        lines.append(f"{indent}{'  ' * (row['hops'] - 1)}{words} {node_words(row)}  [{evidence_words(edge)}]")
        for each in (each for each in rows if each["via_id"] == row["id"]):
            add(each)

    for row in (row for row in rows if row["hops"] == 1):
        add(row)
    return lines


def relation_words(relation: str, *, backwards: bool = False) -> str:
    return _BACKWARDS.get(relation, f"{relation} by") if backwards else relation.replace("_", " ")


def node_name(node: Data) -> str:
    if node["type"] == graph.TURN:
        return f"turn {short(node['session_id'])}#{node['turn_number']}"
    name = short(node.get("agent_id") or node["ref_id"]) if node["type"] in _BY_ID else node["label"]
    return one_line(f"{node.get('kind') or node['type']} {name}")


def node_words(node: Data, limit: int = 60) -> str:
    label = f" “{clip(node['label'], limit)}”" if node["type"] in _BY_ID and node["label"] else ""
    status = node.get("staleness_status", "fresh")
    return node_name(node) + label + (f" ({status})" if status != "fresh" else "")


def evidence_words(edge: Data) -> str:
    evidence = edge["evidence"]
    kind = evidence["kind"].replace("_", " ")
    if kind == "tool call":  # ids of calls all start alike
        return one_line(f"{evidence['tool']} call {evidence['id'][-8:]}")
    by = evidence.get("author") or evidence.get("tool")
    return one_line(f"{kind} {short(evidence['id'])}" + (f" by {by}" if by else ""))
