"""The options that several commands share."""

import os
from typing import Annotated, Literal

import typer

from profdb.cli.output import begin_reply
from profdb.model.errors import ProfdbError
from profdb.render import Format

# As the user set it. profdb goes on to limit its own threads through variables, which would slow a training.
ENVIRONMENT = dict(os.environ)


def note_format(form: str | None) -> str | None:
    begin_reply(form == Format.object)
    return form


Store = Annotated[
    str | None,
    typer.Option(
        metavar="PLACE", help="The store: a folder, s3://… or gs://…. By default PROFDB_STORE, else .profdb."
    ),
]
Output = Annotated[
    Format,
    typer.Option(
        "--format",
        "-f",
        callback=note_format,
        help="CSV and JSON keep exact numbers. `object` adds the verdict, notes and errors.",
    ),
]
Reply = Annotated[
    Literal["text", "object"],
    typer.Option(
        "--format", "-f", callback=note_format, help="`object` gives one JSON object, also for an error."
    ),
]
MinEffect = Annotated[
    str,
    typer.Option(
        metavar="FRACTION",
        help="The least change that counts, as a part of the op or layer that changed: 5% or 0.05.",
    ),
]
MinShare = Annotated[
    str, typer.Option(metavar="FRACTION", help="The least change that counts, as a part of the whole step.")
]
Expect = Annotated[str | None, typer.Option(metavar="faster", help="Fail unless there is a real gain.")]
ProfiledSteps = Annotated[int, typer.Option("--steps", metavar="N", min=1, help="Steps to profile.")]
SkippedSteps = Annotated[int, typer.Option("--skip", metavar="N", help="Steps of warm-up to let pass first.")]
StepAt = Annotated[
    str | None, typer.Option(metavar="FUNCTION", help="A step ends when this returns, as in `Trainer.step`.")
]
NewTags = Annotated[list[str] | None, typer.Option("--tag", "-t", metavar="KEY=VALUE", help="Tag the runs.")]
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
