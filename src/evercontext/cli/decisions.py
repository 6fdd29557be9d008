"""`ec decision`."""

import typer

from evercontext.cli import alternatives, candidates, decision_reads, decision_writes
from evercontext.cli.environment import group

app = typer.Typer()
decision = group(app, "decision", "Record, find and keep up decisions.", 'ec decision create "Store money as cents"')
decision.add_typer(decision_writes.app)
decision.add_typer(decision_reads.app)
decision.add_typer(candidates.app)
decision.add_typer(alternatives.app)
