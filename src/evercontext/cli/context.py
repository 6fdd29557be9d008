"""`ec context`."""

from __future__ import annotations

from typing import Annotated

import typer

from evercontext.cli import output
from evercontext.cli.environment import current_project, example, group
from evercontext.cli.output import AsJson, emit, local_time, say, short
from evercontext.domain.text import one_line
from evercontext.services.last_context import last_context
from evercontext.services.project import Data
from evercontext.services.sessions import shell_caller

app = typer.Typer()
context = group(app, "context", "What agents were shown.", "ec context last")


@context.command(epilog=example("ec context last"))
def last(
    session: Annotated[str | None, typer.Option("--session", "-s", metavar="ID", help="Of this session.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what was injected since the last prompt, and what just missed."""
    with current_project() as project:
        emit(last_context(project, shell_caller(project), session), as_json, _show)


def _show(result: Data) -> None:
    took = f"{result['latency_ms']} ms" + ", which missed the deadline" * result["missed_deadline"]
    output.fields(
        [
            ("Prompt", one_line(result["prompt"] or "")),
            ("Session", f"{short(result['session_id'])}, {local_time(result['at'])}"),
            ("Took", took),
        ]
    )
    say("\nInjected", "bold")
    rows = [(short(each["id"]), f"{each['score']:.2f}", each["source"], each["title"]) for each in result["injected"]]
    output.table(("ID", "SCORE", "AT", "TITLE"), rows, "Nothing.")
    say(f"\nJust missed; the threshold is {result['min_confidence']:.2f}", "bold")
    rows = [
        (short(each["id"]), f"{each['score']:.2f}", each["reason"].replace("_", " "), each["title"])
        for each in result["near_misses"]
    ]
    output.table(("ID", "SCORE", "WHY", "TITLE"), rows, "Nothing.")
