"""The commands that compare runs."""

from typing import Annotated

import typer

import profdb
from profdb.cli.options import Expect, MinEffect, MinShare, Output, Reply, RunFilter, Store, TagFilter, pairs
from profdb.cli.output import Regression, reason_in_markdown, report_rows, say, show
from profdb.compare.thresholds import MIN_EFFECT, MIN_RUNS, MIN_SHARE
from profdb.render import Format

app = typer.Typer()

_Metric = Annotated[
    str | None,
    typer.Option(
        "--metric", "-m", metavar="NAME", help="time, memory or flops. By default time, if there is any."
    ),
]
_SHOWN_ROWS = 25


@app.command()
def diff(
    base: Annotated[
        str,
        typer.Argument(
            metavar="BASE",
            help="The earlier run, a glob for the latest of several, or KEY=VALUE for all with a tag.",
        ),
    ],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The later run, chosen in the same way.")],
    by: Annotated[
        str,
        typer.Option(
            metavar="WHAT", help="cause, op, op_type, kernel, layer, line, category, phase or shape."
        ),
    ] = "op",
    depth: Annotated[
        int | None, typer.Option(min=1, help="Levels of a layer's name. By default all.")
    ] = None,
    metric: _Metric = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=0, help=f"Rows to show; 0 for all. By default {_SHOWN_ROWS}, and all in CSV and JSON."
        ),
    ] = None,
    min_effect: MinEffect = str(MIN_EFFECT),
    min_share: MinShare = str(MIN_SHARE),
    group: Annotated[bool, typer.Option("--group", "-g", help="A glob stands for all its runs.")] = False,
    tag: TagFilter = None,
    output: Output = Format.table,
    store: Store = None,
) -> None:
    """Show what got slower or bigger between two runs."""
    result = profdb.open(store).diff(
        base,
        new,
        by=by,
        depth=depth,
        metric=metric,
        min_effect=min_effect,
        min_share=min_share,
        tags=pairs(tag),
        group=group,
    )
    if limit is None and output in (Format.table, Format.markdown):
        limit = _SHOWN_ROWS
    show(result.head(limit) if limit else result, output)


@app.command()
def trend(
    metric: Annotated[
        str | None,
        typer.Option(
            "--metric",
            "-m",
            metavar="NAME",
            help="step_time (default), unprofiled_step_time, "
            "peak_memory, samples_per_s, tokens_per_s, mfu, utilization, busy, idle, "
            "input_wait, exposed_communication, time, memory or flops.",
        ),
    ] = None,
    op: Annotated[
        str | None,
        typer.Option(metavar="GLOB", help="Follow this op, op type, or other cause that check names."),
    ] = None,
    layer: Annotated[str | None, typer.Option(metavar="GLOB", help="Follow this layer.")] = None,
    by: Annotated[str | None, typer.Option(metavar="TAG", help="Group the runs by this tag.")] = None,
    run: RunFilter = None,
    tag: TagFilter = None,
    output: Output = Format.table,
    store: Store = None,
) -> None:
    """Follow one figure over runs, in date order."""
    show(profdb.open(store).trend(run, metric=metric, op=op, layer=layer, by=by, tags=pairs(tag)), output)


@app.command()
def changes(
    metric: _Metric = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="TAG", help="The tag that tells histories apart. By default `model`."),
    ] = None,
    min_runs: Annotated[
        int, typer.Option(min=2, help="For how many runs a change must last to count.")
    ] = MIN_RUNS,
    min_effect: MinEffect = str(MIN_EFFECT),
    min_share: MinShare = str(MIN_SHARE),
    run: RunFilter = None,
    tag: TagFilter = None,
    output: Output = Format.table,
    store: Store = None,
) -> None:
    """Find where a history shifted and stayed, and why."""
    result = profdb.open(store).changes(
        run,
        metric=metric,
        by=by,
        min_runs=min_runs,
        min_effect=min_effect,
        min_share=min_share,
        tags=pairs(tag),
    )
    show(result, output)


@app.command()
def check(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The run to judge.")],
    more_baseline: Annotated[
        list[str] | None, typer.Argument(metavar="[GLOB]...", help="More baseline runs.")
    ] = None,
    baseline: Annotated[
        list[str] | None,
        typer.Option("--baseline", "-b", metavar="GLOB", help="The runs to hold it against."),
    ] = None,
    tag: Annotated[
        list[str] | None,
        typer.Option("--tag", "-t", metavar="KEY=VALUE", help="Only baseline runs with this tag."),
    ] = None,
    last: Annotated[
        int | None, typer.Option(min=1, help="Only this many baseline runs: the latest before RUN.")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            "--metric",
            "-m",
            metavar="NAME",
            help="time (default), memory, flops, or a figure of trend, such as tokens_per_s.",
        ),
    ] = None,
    min_effect: MinEffect = str(MIN_EFFECT),
    min_share: MinShare = str(MIN_SHARE),
    budget: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=AMOUNT",
            help="A limit on a figure of trend, or on layer:NAME or op:NAME. "
            "Write step_time=50ms, step_time=+5% (on the baseline) or 'mfu>=40%'.",
        ),
    ] = None,
    rule: Annotated[
        list[str] | None, typer.Option(metavar="SQL", help="SQL, or a file of it, that must return no rows.")
    ] = None,
    allow_no_baseline: Annotated[
        bool,
        typer.Option(
            "--allow-no-baseline",
            help="Pass, with a note, if the run is the first in the store or in its baseline. Budgets and rules hold.",
        ),
    ] = False,
    expect: Expect = None,
    output: Output = Format.table,
    store: Store = None,
) -> None:
    """Fail with status 1 if a run regressed, and name the cause."""
    from profdb.compare.gate.budgets import parse_budget

    with reason_in_markdown(output):
        result = profdb.open(store).check(
            run,
            [*(baseline or ()), *(more_baseline or ())] or None,
            tags=pairs(tag),
            last=last,
            metric=metric,
            min_effect=min_effect,
            min_share=min_share,
            budgets=[parse_budget(each) for each in budget or ()],
            rules=rule or (),
            allow_no_baseline=allow_no_baseline,
            expect=expect,
        )
    show(result, output)
    if not result.passed:
        raise Regression


@app.command()
def accept(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The first run with the change.")],
    why: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The reason, which `changes` shows.")
    ] = None,
    reply: Reply = "text",
    store: Store = None,
) -> None:
    """Mark a change as intended, so that later baselines start there."""
    name = profdb.open(store).accept(run, why)
    report_rows(["run"], [[name]])
    say(f"Accepted {name}. A baseline that holds it now starts there.")
