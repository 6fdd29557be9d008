"""`ec futures`."""

import typer

from evercontext.cli import futures_assessments, futures_reports, futures_worker
from evercontext.cli.environment import group

app = typer.Typer()
futures = group(
    app, "futures", "Whether changes leave more options open or fewer, and the lessons of that.", "ec futures list"
)
for module in (futures_assessments, futures_reports, futures_worker):
    futures.add_typer(module.app)
