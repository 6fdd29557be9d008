"""Sessions, and searching them."""

from __future__ import annotations

from typing import Annotated

import typer

from evercontext.cli import output, session_graph
from evercontext.cli.environment import current_project, example, group
from evercontext.cli.output import AsJson, Limit, emit, local_time, say, short
from evercontext.cli.repositories import Everywhere, Repos, Scope, table
from evercontext.domain.text import clip
from evercontext.services import sessions
from evercontext.services.decision_views import checked_choice
from evercontext.services.project import Data
from evercontext.services.search import search_sessions, search_turns

app = typer.Typer()
session = group(app, "session", "Agent sessions and their turns.", "ec session list")
session.add_typer(session_graph.app)


@app.command(epilog=example('ec search "retry queue"'))
def search(
    query: Annotated[str, typer.Argument(help="Plain text. No character is special.")],
    target: Annotated[str, typer.Option("--target", "-t", help="turn or session.")] = "turn",
    limit: Limit = 20,
    everywhere: Everywhere = False,
    repos: Repos = None,
    as_json: AsJson = False,
) -> None:
    """Search past prompts and replies. For decisions, use `ec decision search`."""
    searches = {"turn": search_turns, "session": search_sessions}
    ask = searches[checked_choice("target", target, list(searches))]
    found = Scope(everywhere, repos).rows(lambda project: ask(project, query, limit), limit)

    def cells(row: Data) -> tuple[object, ...]:
        when = local_time(row.get("timestamp") or row["started_at"])
        return short(row["session_id"]), row.get("turn_number"), when, row["snippet"]

    emit(found, as_json, lambda _: table(("SESSION", "TURN", "WHEN", "TEXT"), found, cells, "Nothing found."))


@session.command("list", epilog=example("ec session list -n 5"))
def list_sessions(
    limit: Limit = 20, everywhere: Everywhere = False, repos: Repos = None, as_json: AsJson = False
) -> None:
    """List sessions, the most recently active first."""
    found = Scope(everywhere, repos).rows(lambda project: sessions.list_sessions(project, limit), limit)

    def cells(row: Data) -> tuple[object, ...]:
        return short(row["id"]), row["status"], row["total_turns"], local_time(row["started_at"]), row["session_title"]

    empty = "No sessions yet. They appear once you use Claude Code here."
    emit(found, as_json, lambda _: table(("ID", "STATUS", "TURNS", "STARTED", "TITLE"), found, cells, empty))


@session.command(epilog=example("ec session show 77d7e5bc"))
def show(
    session_id: Annotated[str, typer.Argument(help="An id, or its start.")],
    everywhere: Everywhere = False,
    repos: Repos = None,
    as_json: AsJson = False,
) -> None:
    """Show a session and its turns. --json has the full text."""
    found = Scope(everywhere, repos).one(lambda project: sessions.show_session(project, session_id))
    emit(found, as_json, _show_session)


@session.command(epilog=example("ec session current"))
def current(as_json: AsJson = False) -> None:
    """Show the session that runs this command, or else the latest active one."""
    with current_project() as project:
        found = sessions.current_session(project, sessions.shell_caller(project))
    render = _show_session if found else lambda _: say("No active session.")
    emit(found or {"id": None, "session_id": None}, as_json, render)


def _show_session(found: Data) -> None:
    output.fields(
        [
            ("Session", found["id"]),
            ("Repository", found.get("repo_name")),
            ("Title", found["session_title"]),
            ("Status", found["status"]),
            ("Branch", found["branch"]),
            ("Started", local_time(found["started_at"])),
            ("Ended", local_time(found["ended_at"])),
            ("Summary", found["session_summary"]),
            ("Subagents", ", ".join(f"{each['agent_type']} ({short(each['id'])})" for each in found.get("agents", ()))),
        ]
    )
    for turn in found.get("turns", ()):
        say(f"\nTurn {turn['turn_number']}, {local_time(turn['timestamp'])}, {turn['turn_status']}", "bold")
        output.fields(
            [
                ("  Prompt", clip(turn["user_message"], 2_000)),
                ("  Reply", clip(turn["assistant_summary"] or "", 2_000)),
                ("  Tools", ", ".join(turn["tools_used"])),
                ("  Files", ", ".join(turn["files_touched"])),
                ("  Commit", short(turn["git_commit_hash"])),
            ]
        )
