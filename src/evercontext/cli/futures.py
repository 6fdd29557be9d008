"""`ec futures`."""

import typer

app = typer.Typer()
