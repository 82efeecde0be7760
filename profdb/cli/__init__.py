"""The `profdb` command: thin commands over the Python interface."""

import os
import sys
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Annotated

import typer

from profdb.cli import comparing, diagnosing, experimenting, reading, recording, serving, sharing, storing
from profdb.cli.options import Store
from profdb.cli.output import Regression, begin_reply, end_reply, say_now
from profdb.ingest.read.startup import (
    collect_rarely,
    do_without_pandas,
    keep_freed_memory,
    share_freed_memory,
    switch_threads_often,
)
from profdb.model.errors import ProfdbError

app = typer.Typer(
    name="profdb",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (recording, storing, reading, diagnosing, comparing, experimenting, serving, sharing):
    app.add_typer(commands.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"profdb {version('profdb')}")
        raise typer.Exit


@app.callback()
def _options(
    store: Store = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Store the profiles of ML training runs, and find what got slower or bigger."""
    if store:
        os.environ["PROFDB_STORE"] = store


def main() -> None:
    do_without_pandas()
    collect_rarely()
    keep_freed_memory()
    share_freed_memory()
    switch_threads_often()
    # No command does linear algebra, and starting these threads takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="replace")
    begin_reply(_asks_for_an_object(sys.argv[1:]))
    status, has_failed, error = _run()
    try:
        end_reply(status, has_failed, error)
    except OSError as failure:
        say_now(str(failure))
        status = 2
    sys.exit(status)


def _run() -> tuple[int, bool, str | None]:
    """The status, whether that is a failure and not a verdict, and the message."""
    try:
        app()
    except Regression:
        return 1, False, None
    except SystemExit as stop:
        # Typer exits with 1 for its own reasons, which would read as a regression.
        status = 2 if stop.code == 1 else int(stop.code or 0)
        misuse = stop.__context__
        return (
            status,
            status != 0,
            misuse.format_message() if isinstance(misuse, typer.TyperException) else None,
        )
    except recording.CommandFailed as failure:
        return failure.status, True, None
    except (ProfdbError, OSError) as error:
        message = str(error)
    except Exception as error:
        if os.environ.get("PROFDB_DEBUG"):
            raise
        message = f"This is a fault in profdb ({type(error).__name__}: {error}). PROFDB_DEBUG=1 shows where."
    else:
        return 0, False, None
    say_now(*message.splitlines())
    return 2, True, message


def _asks_for_an_object(words: list[str]) -> bool:
    """For a command line that is too wrong to be parsed. Otherwise the option itself has the last word."""
    own = list(takewhile(lambda word: word != "--", words))
    return "--format=object" in own or not {("--format", "object"), ("-f", "object")}.isdisjoint(
        pairwise(own)
    )
