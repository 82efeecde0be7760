"""The commands that run a training at two or more versions of the code."""

import shlex
from typing import Annotated

import typer

import profdb
from profdb.capture.plan import SKIP, STEPS
from profdb.cli.options import (
    ENVIRONMENT,
    Expect,
    MinEffect,
    MinShare,
    NewTags,
    Output,
    ProfiledSteps,
    SkippedSteps,
    StepAt,
    Store,
    pairs,
)
from profdb.cli.output import Regression, reason_in_markdown, say_now, show
from profdb.compare.thresholds import MAX_SECONDS, MIN_EFFECT, MIN_SHARE
from profdb.model.errors import ProfdbError
from profdb.render import Format

app = typer.Typer()


@app.command()
def ab(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[REF] -- COMMAND...",
            help="The commit to compare with, and what trains, such as `python train.py`.",
        ),
    ],
    against: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND", help="In place of REF: the baseline's command, in quotes. Both run here."
        ),
    ] = None,
    max_time: Annotated[
        str, typer.Option(metavar="TIME", help="When to stop without a clear answer: seconds, or as in 10m.")
    ] = str(MAX_SECONDS),
    expect: Expect = None,
    min_effect: MinEffect = str(MIN_EFFECT),
    min_share: MinShare = str(MIN_SHARE),
    steps: ProfiledSteps = STEPS,
    skip: SkippedSteps = SKIP,
    step_at: StepAt = None,
    tag: NewTags = None,
    output: Output = Format.table,
    store: Store = None,
) -> None:
    """Time the working tree against a commit, in turns. Fail with status 1 if it is slower, and name the cause."""
    with reason_in_markdown(output):
        baseline, command = (words[0], words[1:]) if against is None else (_split(against), words)
        result = profdb.open(store).ab(
            baseline,
            command,
            max_time=max_time,
            expect=expect,
            min_effect=min_effect,
            min_share=min_share,
            steps=steps,
            skip=skip,
            step_at=step_at,
            tags=pairs(tag),
            environment=ENVIRONMENT,
            on_message=_progress,
        )
    show(result, output)
    if not result.passed:
        raise Regression


@app.command()
def bisect(
    good: Annotated[str, typer.Argument(metavar="GOOD", help="A commit that is fast.")],
    bad: Annotated[str, typer.Argument(metavar="BAD", help="A later commit that is slower.")],
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="What trains, such as `python train.py`.")
    ],
    max_time: Annotated[
        str,
        typer.Option(metavar="TIME", help="The most for each timing of two commits: seconds, or as in 10m."),
    ] = str(MAX_SECONDS),
    min_effect: MinEffect = str(MIN_EFFECT),
    min_share: MinShare = str(MIN_SHARE),
    steps: ProfiledSteps = STEPS,
    skip: SkippedSteps = SKIP,
    step_at: StepAt = None,
    tag: NewTags = None,
    output: Output = Format.table,
    store: Store = None,
) -> None:
    """Find the first commit that is slower, with its cause and line."""
    with reason_in_markdown(output):
        result = profdb.open(store).bisect(
            good,
            bad,
            command,
            max_time=max_time,
            min_effect=min_effect,
            min_share=min_share,
            steps=steps,
            skip=skip,
            step_at=step_at,
            tags=pairs(tag),
            environment=ENVIRONMENT,
            on_message=_progress,
        )
    show(result, output)


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise ProfdbError(f"The command of --against cannot be split into words: {error}.") from None


def _progress(message: str) -> None:
    say_now(f"profdb: {message}")
