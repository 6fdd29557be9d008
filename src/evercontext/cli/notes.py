"""`ec note`."""

from __future__ import annotations

from typing import Annotated

import typer

from evercontext.cli.decision_writes import Rationale, created
from evercontext.cli.environment import current_project, example, group
from evercontext.cli.output import AsJson, Limit, emit, say, short
from evercontext.cli.repositories import Everywhere, Repos, Scope, table
from evercontext.domain.notes import KINDS
from evercontext.services import decision_views, notes
from evercontext.services.project import Data
from evercontext.services.sessions import shell_caller

app = typer.Typer()
note = group(
    app,
    "note",
    "Preferences and rules. They are ranked like decisions, and `ec decision` changes them.",
    "ec note list",
)


@note.command(epilog=example('ec note add preference "Write commit messages in the imperative" --global'))
def add(
    kind: Annotated[str, typer.Argument(help=", ".join(KINDS) + ".")],
    text: Annotated[str, typer.Argument(help="What it says, in one line.")],
    rationale: Rationale = None,
    everywhere: Annotated[
        bool, typer.Option("--global", "-g", help="Yours alone, in all your repositories. Never synced.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Record a preference or a rule."""
    if everywhere:
        made = notes.add_global_note(kind, text, rationale)
    else:
        with current_project() as project:
            made = notes.add_note(project, shell_caller(project), kind, text, rationale)
    emit(made, as_json, lambda _: say(created(made)))


@note.command("list", epilog=example("ec note list"))
def list_notes(limit: Limit = 50, everywhere: Everywhere = False, repos: Repos = None, as_json: AsJson = False) -> None:
    """List preferences and rules, newest first."""
    found = Scope(everywhere, repos).rows(
        lambda project: decision_views.list_decisions(project, notes=True, limit=limit), limit
    )

    def cells(row: Data) -> tuple[str, ...]:
        return short(row["id"]), row["kind"] + " (global)" * row["global"], row["staleness_status"], row["title"]

    emit(found, as_json, lambda _: table(("ID", "KIND", "STATUS", "TEXT"), found, cells, "No notes found."))
