"""The `profdb` command: thin commands over the Python interface."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from profdb.cli import comparing, diagnosing, reading, recording, serving, sharing, storing
from profdb.cli.options import Store
from profdb.cli.output import Regression, say
from profdb.ingest.read.startup import collect_rarely, do_without_pandas, keep_freed_memory
from profdb.model.errors import ProfdbError

app = typer.Typer(
    name="profdb",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (recording, storing, reading, diagnosing, comparing, serving, sharing):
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
    # No command does linear algebra, and starting these threads takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="replace")
    try:
        app()
    except Regression:
        sys.exit(1)
    except SystemExit as stop:
        # Typer exits with 1 for its own reasons, which would read as a regression.
        sys.exit(2 if stop.code == 1 else stop.code)
    except (ProfdbError, OSError) as error:
        say(*str(error).splitlines())
        sys.exit(2)
    except recording.CommandFailed as failure:
        sys.exit(failure.status)
    except Exception as error:
        if os.environ.get("PROFDB_DEBUG"):
            raise
        say(f"This is a fault in profdb ({type(error).__name__}: {error}). PROFDB_DEBUG=1 shows where.")
        sys.exit(2)
