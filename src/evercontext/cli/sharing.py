"""`ec sync` and `ec pull`."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer

from evercontext import config
from evercontext.cli import output
from evercontext.cli.environment import current_project, example
from evercontext.cli.output import AsJson, emit, say
from evercontext.domain.text import counted
from evercontext.errors import NotFoundError
from evercontext.locations import discover
from evercontext.services.sharing import idle
from evercontext.services.sharing.destinations import PATIENCE

if TYPE_CHECKING:
    from evercontext.services.project import Data

app = typer.Typer()

Seconds = Annotated[int, typer.Option("--timeout", min=1, max=86_400, metavar="SECONDS", help="Give git this long.")]


@app.command(epilog=example("ec sync"))
def sync(
    if_enabled: Annotated[bool, typer.Option("--if-enabled", help="Only if sync.auto_sync_on_push is on.")] = False,
    no_filter: Annotated[
        bool, typer.Option("--no-filter", help="Send text as stored, without redacting again.")
    ] = False,
    seconds: Seconds = PATIENCE,
    as_json: AsJson = False,
) -> None:
    """Exchange decisions with the team, through a branch of their own. Your files, index and HEAD stay."""
    if if_enabled and not config.load(discover(".")).flag("sync.auto_sync_on_push"):
        emit({"pushed": False, "enabled": False}, as_json, lambda _: None)
        return
    deadline, may_prompt = time.monotonic() + seconds, sys.stdin.isatty()
    if (result := idle.confirm(seconds, may_prompt)) is None:
        from evercontext.services.sharing import sync as sharing

        with current_project() as project, output.progress() as progress:
            left = deadline - time.monotonic()
            result = sharing.sync(
                project,
                filtered=not no_filter,
                seconds=left,
                may_prompt=may_prompt,
                on_push=if_enabled,
                progress=progress,
            )
    sent = _tally("Sent" if result["pushed"] else "Committed, and did not push,", result["sent"])
    lines = " ".join(filter(None, [_tally("Received", result["received"]), sent]))
    emit(result, as_json, lambda _: say(lines or "Nothing to send or receive."))


@app.command(epilog=example("ec pull"))
def pull(seconds: Seconds = PATIENCE, as_json: AsJson = False) -> None:
    """Fetch the team's decisions and import them. Nothing is sent."""
    from evercontext.services.sharing import sync as sharing

    with current_project() as project, output.progress() as progress:
        result = sharing.pull(project, seconds=seconds, may_prompt=sys.stdin.isatty(), progress=progress)
    if not result["found"]:
        raise NotFoundError(f"{result['remote']} has no {result['ref']} yet. The first `ec sync` makes it.")
    emit(result, as_json, lambda _: say(_tally("Received", result["received"]) or "Nothing new."))


def _tally(verb: str, counts: Data) -> str:
    numbers = {
        "new record": counts["records"],
        "change": counts["operations"] - counts["records"] - counts["erased"],
        "erasure": counts["erased"],
        **{noun: counts.get(f"{noun}s", 0) for noun in ("session", "turn", "checkpoint")},
    }
    parts = ", ".join(counted(number, noun) for noun, number in numbers.items() if number)
    return f"{verb} {parts}." if parts else ""
