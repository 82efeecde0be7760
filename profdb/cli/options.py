"""The options that several commands share."""

from typing import Annotated

import typer

from profdb.model.errors import ProfdbError
from profdb.render import Format

Store = Annotated[
    str | None,
    typer.Option(
        metavar="PLACE", help="The store: a folder, s3://… or gs://…. By default PROFDB_STORE, else .profdb."
    ),
]
Output = Annotated[Format, typer.Option("--format", "-f", help="CSV and JSON keep exact numbers.")]
RunFilter = Annotated[
    list[str] | None, typer.Option("--run", "-r", metavar="GLOB", help="Only these runs. Can be repeated.")
]
TagFilter = Annotated[
    list[str] | None,
    typer.Option("--tag", "-t", metavar="KEY=VALUE", help="Only runs with this tag. Can be repeated."),
]
Params = Annotated[
    list[str] | None, typer.Option("--param", "-p", metavar="KEY=VALUE", help="A value for $KEY in the SQL.")
]
RunDate = Annotated[
    str | None, typer.Option(metavar="DATE", help="The run's date, such as 2026-03-01T14:30 (UTC).")
]


def pair(argument: str) -> tuple[str, str]:
    key, equals, value = argument.partition("=")
    if not key or not equals:
        raise ProfdbError(f"Write {argument!r} as KEY=VALUE.")
    return key, value


def pairs(arguments: list[str] | None) -> dict[str, str]:
    return dict(map(pair, arguments or ()))
