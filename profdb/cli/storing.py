"""The commands that change a store."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

import profdb
from profdb.cli.options import Output, Reply, RunDate, RunFilter, Store, TagFilter, pairs
from profdb.cli.output import emit, replies_with_object, report_rows, say, show
from profdb.ingest.request import INPUT_PATTERN, IngestError, Outcome
from profdb.model.errors import ProfdbError
from profdb.model.text import listed
from profdb.render import Format
from profdb.render.cells import printable

app = typer.Typer()


@app.command()
def ingest(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Folders, files, s3:// or gs:// URLs.")
    ],
    run: Annotated[
        str | None, typer.Option(metavar="NAME", help="Store all paths as one run of this name.")
    ] = None,
    tag: Annotated[
        list[str] | None, typer.Option("--tag", "-t", metavar="KEY=VALUE", help="Tag the runs.")
    ] = None,
    date: RunDate = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a stored run of the same name.")
    ] = False,
    reader: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT",
            help="For files that cannot identify themselves. `profdb formats` lists the names.",
        ),
    ] = None,
    events: Annotated[
        bool, typer.Option(help="Keep the timeline. Reports and comparisons do not need it.")
    ] = True,
    step_pattern: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX", help="Start a step at each annotation, op or kernel whose name matches."
        ),
    ] = None,
    input_pattern: Annotated[
        str, typer.Option(metavar="REGEX", show_default=False, help="The names of spans that wait for input.")
    ] = INPUT_PATTERN,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", min=1, help="Worker processes. By default, as many as pay off."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Read on this Dask cluster.")
    ] = None,
    reply: Reply = "text",
    store: Store = None,
) -> None:
    """Store each PATH as one run, named after it."""
    with _tallied(), _progress_bar() as progress:
        outcomes = profdb.open(store).ingest(
            paths,
            run=run,
            tags=pairs(tag),
            date=date,
            replace=replace,
            reader=reader,
            events=events,
            input_pattern=input_pattern,
            step_pattern=step_pattern,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            on_outcome=_announce,
        )
    report_outcomes(outcomes)


@app.command()
def merge(
    other: Annotated[
        str, typer.Argument(metavar="OTHER_STORE", help="A folder or a bucket. It stays as it is.")
    ],
    run: RunFilter = None,
    tag: TagFilter = None,
    prefix: Annotated[str, typer.Option(metavar="TEXT", help="Put this before each copied run's name.")] = "",
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a stored run of the same name.")
    ] = False,
    reply: Reply = "text",
    store: Store = None,
) -> None:
    """Copy the runs of another store. Those whose names clash are listed and left (status 2)."""
    with _tallied():
        outcomes = profdb.open(store).merge(
            other, run, tags=pairs(tag), prefix=prefix, replace=replace, on_outcome=_announce
        )
    report_outcomes(outcomes)
    if not outcomes:
        say(f"{other} has no runs.")


@app.command()
def formats(output: Output = Format.table, store: Store = None) -> None:
    """List the formats that ingest reads."""
    show(profdb.open(store).formats(), output)


@app.command()
def tag(
    run: Annotated[str, typer.Argument(metavar="GLOB", help="The runs.")],
    tags: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="The tags to set.")
    ] = None,
    unset: Annotated[list[str] | None, typer.Option(metavar="KEY", help="A tag to take off.")] = None,
    date: RunDate = None,
    reply: Reply = "text",
    store: Store = None,
) -> None:
    """Set or unset the tags of runs, or set their date."""
    if not (tags or unset or date):
        raise ProfdbError("Give KEY=VALUE, --unset KEY or --date DATE. `profdb runs` shows the tags.")
    names = profdb.open(store).tag(run, pairs(tags), unset=unset or (), date=date)
    report_rows(["run"], zip(names))
    say(f"Changed {listed(names, 'run')}.")


@app.command()
def remove(
    runs: Annotated[list[str], typer.Argument(metavar="GLOB...", help="The runs.")],
    tag: TagFilter = None,
    events_only: Annotated[
        bool, typer.Option("--events-only", help="Drop only the timelines; the runs still compare.")
    ] = False,
    reply: Reply = "text",
    store: Store = None,
) -> None:
    """Delete runs from the store. Their source files stay."""
    names = profdb.open(store).remove(runs, tags=pairs(tag), events_only=events_only)
    report_rows(["run"], zip(names))
    say(f"Removed {'the timelines of ' if events_only else ''}{listed(names, 'run')}.")


@app.command()
def vacuum(
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Bring back the runs that the manifest has lost.")
    ] = False,
    output: Output = Format.table,
    store: Store = None,
) -> None:
    """Clear leftovers, and list missing, damaged or unlisted files (status 2)."""
    faults = profdb.open(store).vacuum(rebuild=rebuild)
    show(faults, output)
    raise typer.Exit(2 if len(faults) else 0)


def report_outcomes(outcomes: Iterable[Outcome]) -> None:
    report_rows(["run", "status", "detail"], ((each.run, each.status, each.detail) for each in outcomes))


@contextmanager
def _tallied() -> Iterator[None]:
    try:
        yield
    except IngestError as error:
        report_outcomes(error.outcomes)
        if len(error.outcomes) > 1:
            statuses = Counter(outcome.status for outcome in error.outcomes)
            tally = ", ".join(f"{number} {status}" for status, number in statuses.items())
            say(f"Of {len(error.outcomes)} runs: {tally}.")
        raise typer.Exit(2) from None


def _announce(outcome: Outcome) -> None:
    say(*outcome.messages)
    if outcome.status != "refused" and not replies_with_object():
        emit(
            [printable(f"{outcome.run}: {outcome.status}{f' ({outcome.detail})' if outcome.detail else ''}")]
        )


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    columns = *Progress.get_default_columns(), DownloadColumn()
    console = Console(stderr=True, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
