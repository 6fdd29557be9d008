"""`ec session graph` and `ec session activate`."""

import typer

app = typer.Typer()
