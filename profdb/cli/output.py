"""Results go to standard output, and messages to standard error."""

import os
import shutil
import sys
from collections.abc import Iterable
from typing import TextIO

from profdb import render
from profdb.query.results import Result
from profdb.render.cells import printable

_PIPED_WIDTH = 200


class Regression(Exception):
    """The only way to status 1."""


def show(result: Result, form: render.Format) -> None:
    warnings = result.presentation.warnings
    say(*(result.notes if form in (render.Format.csv, render.Format.json) else warnings))
    # A comment is read without the log, so Markdown keeps them too.
    if form == render.Format.table:
        result.notes[:] = [note for note in result.notes if note not in warnings]
    width = shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns
    emit(render.lines(result, form, max(width, 20)))


def emit(lines: Iterable[str]) -> None:
    _write(sys.stdout, lines, BrokenPipeError)


def say(*messages: str) -> None:
    _write(sys.stderr, map(printable, messages), OSError)


def _write(stream: TextIO, lines: Iterable[str], harmless: type[OSError]) -> None:
    """Where the reader, such as `head`, has had enough, the command's work and its status stand."""
    try:
        stream.writelines(f"{line}\n" for line in lines)
        stream.flush()
    except OSError as error:
        # Python would try again at exit, and change the status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, harmless):
            raise
