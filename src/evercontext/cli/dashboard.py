"""`ec dashboard`."""

import typer

app = typer.Typer()
