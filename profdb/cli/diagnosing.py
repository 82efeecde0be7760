"""The command that says what holds one run back."""

from typing import Annotated

import typer

import profdb
from profdb.cli.options import Output, Store
from profdb.cli.output import show
from profdb.render import Format

app = typer.Typer()


@app.command()
def advise(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run. A glob picks its latest.")],
    output: Output = Format.table,
    store: Store = None,
) -> None:
    """List what slows a run down, by the time that a fix could save, each with a next step."""
    show(profdb.open(store).advise(run), output)
