"""The `ec` command, and the boundary at which expected errors become one line."""

from __future__ import annotations

import io
import sys
from typing import Annotated

import typer

from evercontext import __version__
from evercontext.cli import (
    checkpoints,
    code,
    decision_reads,
    decision_writes,
    demo,
    history,
    notes,
    plumbing,
    purge,
    repositories,
    settings,
    setup,
    sharing,
)
from evercontext.cli.environment import example, group
from evercontext.cli.output import warn
from evercontext.errors import EcError

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

decision = group("Record, find and keep up decisions.")
decision.add_typer(decision_writes.app)
decision.add_typer(decision_reads.app)

for commands in (setup.app, settings.app, demo.app, history.app, code.app, checkpoints.app, sharing.app, purge.app):
    app.add_typer(commands)
app.add_typer(decision, name="decision", epilog=example('ec decision create "Store money as integer cents"'))
app.add_typer(notes.note, name="note", epilog=example("ec note list"))
app.add_typer(repositories.repo, name="repo", epilog=example("ec repo list"))
app.add_typer(history.session, name="session", epilog=example("ec session list"))
app.add_typer(checkpoints.checkpoint, name="checkpoint", epilog=example("ec checkpoint list"))
app.add_typer(plumbing.mcp, name="mcp", epilog=example("ec mcp serve"))
app.add_typer(plumbing.hook, name="hook", epilog=example("ec hook handle --type Stop < payload.json"))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ec {__version__}")
        raise typer.Exit


@app.callback(epilog=example("ec enable", 'ec decision create "Store money as integer cents" --file src/billing/'))
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """EverContext: git-anchored decision memory for coding agents."""


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a legacy code page cannot show every title
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="ec")
    except (EcError, OSError) as error:
        warn(f"Error: {error}", style="red")
        sys.exit(1)
