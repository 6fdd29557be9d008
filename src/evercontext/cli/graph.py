"""`ec graph`."""

import typer

app = typer.Typer()
