"""The command that profiles a training script."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

import profdb
from profdb.capture.plan import MAX_WINDOWS, SKIP, STEPS
from profdb.cli.options import ENVIRONMENT, ProfiledSteps, Reply, SkippedSteps, StepAt, Store, pairs
from profdb.cli.output import replies_with_object, say, say_now
from profdb.cli.storing import report_outcomes

app = typer.Typer()

_STDOUT, _STDERR = 1, 2


class CommandFailed(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


@app.command(context_settings={"allow_interspersed_args": False})
def record(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="What trains, such as `python train.py`.")
    ],
    run: Annotated[
        str | None, typer.Option(metavar="NAME", help="The run's name. By default the date and time.")
    ] = None,
    steps: ProfiledSteps = STEPS,
    skip: SkippedSteps = SKIP,
    stop: Annotated[
        bool, typer.Option("--stop", help="End the script after the last profiled step.")
    ] = False,
    stop_after: Annotated[int | None, typer.Option(metavar="N", help="End the script after N steps.")] = None,
    step_at: StepAt = None,
    every: Annotated[int | None, typer.Option(metavar="N", help="Profile again every N steps.")] = None,
    max_windows: Annotated[
        int, typer.Option(metavar="N", help="How often to profile again at most, for each reason.")
    ] = MAX_WINDOWS,
    lines: Annotated[
        bool, typer.Option(help="Record which line of your code runs when, and its text.")
    ] = True,
    tag: Annotated[
        list[str] | None, typer.Option("--tag", "-t", metavar="KEY=VALUE", help="Tag the run.")
    ] = None,
    keep: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Keep the profiler's own files in this new folder.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a stored run of the same name.")
    ] = False,
    events: Annotated[
        bool, typer.Option(help="Keep the timeline. Reports and comparisons do not need it.")
    ] = True,
    reply: Reply = "text",
    store: Store = None,
) -> None:
    """Profile an unchanged training script, and store the run. The status is the script's, or 2 without a run."""
    from profdb.record.command import PASSED_ON

    with _output_kept_for_the_object():
        recording = profdb.open(store).record(
            command,
            run=run,
            steps=steps,
            skip=skip,
            stop=stop,
            stop_after=stop_after,
            step_at=step_at,
            every=every,
            max_windows=max_windows,
            lines=lines,
            keep=keep,
            tags=pairs(tag),
            replace=replace,
            events=events,
            environment=ENVIRONMENT,
            on_message=_tell,
        )
    report_outcomes(filter(None, [recording.outcome]))
    if -recording.status in PASSED_ON:
        # A shell's loop stops only for a command that the signal itself has ended.
        signal.signal(-recording.status, signal.SIG_DFL)
        signal.raise_signal(-recording.status)
    if recording.status:
        raise CommandFailed(recording.status if recording.status > 0 else 128 - recording.status)
    if recording.outcome is None or recording.outcome.failed:
        raise typer.Exit(2)


def _tell(message: str) -> None:
    say_now(f"profdb: {message}")
    if replies_with_object():
        say(message)


@contextmanager
def _output_kept_for_the_object() -> Iterator[None]:
    """The script's output then goes to standard error."""
    if not replies_with_object():
        yield
        return
    saved = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        yield
    finally:
        os.dup2(saved, _STDOUT)
        os.close(saved)
