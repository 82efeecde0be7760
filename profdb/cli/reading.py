"""The commands that list, query and report."""

import sys
from typing import Annotated

import typer

import profdb
from profdb.cli.options import Output, Params, RunFilter, Store, TagFilter, pairs
from profdb.cli.output import emit, say, show
from profdb.model.errors import ProfdbError
from profdb.model.text import decode, parse_scalar
from profdb.query.sql_files import sql_text
from profdb.render import Format

app = typer.Typer()


@app.command()
def runs(
    run: RunFilter = None, tag: TagFilter = None, output: Output = Format.table, store: Store = None
) -> None:
    """List the stored runs, oldest first."""
    show(profdb.open(store).runs(run, tags=pairs(tag)), output)


@app.command()
def schema(
    view: Annotated[str | None, typer.Argument(metavar="[VIEW]", help="The view to describe.")] = None,
    output: Output = Format.table,
    store: Store = None,
) -> None:
    """List the views, or one view's columns."""
    show(profdb.open(store).schema(view), output)


@app.command()
def query(
    sql: Annotated[
        str, typer.Argument(metavar="SQL", help="DuckDB SQL, a file of it, or - for standard input.")
    ] = "-",
    param: Params = None,
    run: RunFilter = None,
    tag: TagFilter = None,
    output: Output = Format.table,
    store: Store = None,
) -> None:
    """Run SQL over the views."""
    if sql == "-":
        if sys.stdin.isatty():
            raise ProfdbError(
                'Give SQL, as in `profdb query "select * from runs"`. `profdb schema` lists the views.'
            )
        sql = decode(sys.stdin.buffer.read())
    else:
        sql = sql_text(sql)
    database = profdb.open(store)
    if not database.exists():
        say(f"There is no store at {database.path} yet, so the views are empty.")
    values = {key: parse_scalar(value) for key, value in pairs(param).items()}
    show(database.query(sql, values, runs=run, tags=pairs(tag)), output)


@app.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
def report(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME] [--OPTION VALUE]...", help="A report or a .sql file, and its own options."
        ),
    ] = None,
    param: Annotated[
        list[str] | None, typer.Option("--param", metavar="KEY=VALUE", help="The same as --KEY VALUE.")
    ] = None,
    run: RunFilter = None,
    tag: TagFilter = None,
    output: Output = Format.table,
    store: Store = None,
    explain: Annotated[
        bool, typer.Option("--help", "-h", help="Show this message, or a report's options.")
    ] = False,
) -> None:
    """Run a canned report or your own. Without a name, list the reports."""
    name, options = _name_and_options(words or [])
    if explain and name is None:
        emit([context.get_help()])
    elif explain and name:
        show(profdb.open(store).report_options(name), output)
    else:
        show(profdb.open(store).report(name, run, tags=pairs(tag), options=options | pairs(param)), output)


def _name_and_options(words: list[str]) -> tuple[str | None, dict[str, str]]:
    name, options, rest = None, {}, iter(words)
    for word in rest:
        if word.startswith("--"):
            key, equals, inline = word[2:].partition("=")
            if (value := inline if equals else next(rest, None)) is None:
                raise ProfdbError(f"The option {word} needs a value.")
            options[key.replace("-", "_")] = value
        elif name is None:
            name = word
        else:
            raise ProfdbError(f"Unexpected {word!r}. Choose runs with --run, and put a glob in quotes.")
    return name, options
