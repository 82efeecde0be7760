"""The commands that write files for other people and programs."""

from pathlib import Path
from typing import Annotated

import typer

import profdb
from profdb.cli.options import Reply, RunFilter, Store, TagFilter, note_format, pairs
from profdb.cli.output import replies_with_object, report_rows, say
from profdb.model.text import count, storable
from profdb.model.units import size_text

app = typer.Typer()


@app.command()
def html(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The page.")] = Path(
        "profdb.html"
    ),
    diff: Annotated[
        tuple[str, str] | None,
        typer.Option(
            metavar="BASE NEW",
            help="Compare these two runs. A glob or KEY=VALUE stands for all runs that match.",
        ),
    ] = None,
    run: RunFilter = None,
    tag: TagFilter = None,
    reply: Reply = "text",
    store: Store = None,
) -> None:
    """Write one page of charts that works offline."""
    page = profdb.open(store).html(output, run, tags=pairs(tag), diff=diff)
    _report_files([page])
    say(f"Wrote {page} ({size_text(page.stat().st_size)}).")


@app.command()
def export(
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A folder; a .parquet or .csv file; or a .json file for a trace.",
        ),
    ],
    views: Annotated[
        list[str] | None, typer.Argument(metavar="[VIEW]...", help="By default, all views.")
    ] = None,
    form: Annotated[
        str | None,
        typer.Option(
            "--format",
            "-f",
            metavar="FORMAT",
            callback=note_format,
            help="parquet, csv or trace. By default PATH's ending decides, also with `object` (a JSON reply).",
        ),
    ] = None,
    run: RunFilter = None,
    tag: TagFilter = None,
    store: Store = None,
) -> None:
    """Write views as Parquet or CSV, or a run's timeline as a trace for Perfetto."""
    files = profdb.open(store).export(
        output, views, run, tags=pairs(tag), format=None if replies_with_object() else form
    )
    _report_files(files)
    size = size_text(sum(file.stat().st_size for file in files))
    say(f"Wrote {files[0] if len(files) == 1 else count(len(files), 'file') + f' to {output}'} ({size}).")


def _report_files(files: list[Path]) -> None:
    report_rows(["file", "size_bytes"], ((storable(str(file)), file.stat().st_size) for file in files))
