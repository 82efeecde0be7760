"""Results go to standard output, and messages to standard error."""

import os
import shutil
import sys
from collections.abc import Iterable

from profdb import render
from profdb.query.results import Result
from profdb.render.cells import printable

_PIPED_WIDTH = 200


def show(result: Result, form: render.Format) -> None:
    if form in (render.Format.csv, render.Format.json):
        say(*result.notes)
    width = shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns
    emit(render.lines(result, form, max(width, 20)))


def emit(lines: Iterable[str]) -> None:
    try:
        sys.stdout.writelines(f"{line}\n" for line in lines)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. The command's work and its status stand.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(*messages: str) -> None:
    for message in messages:
        print(printable(message), file=sys.stderr)
