"""Results go to standard output, and messages to standard error. `--format object` gathers both in one object."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TextIO

from profdb import render
from profdb.model.errors import ProfdbError
from profdb.query.results import Result
from profdb.render.cells import printable

_PIPED_WIDTH = 200


class Regression(Exception):
    """The only way to status 1."""


@dataclass
class _Reply:
    is_object: bool = False
    result: Result | None = None
    messages: list[str] = field(default_factory=list)


_reply = _Reply()


def begin_reply(is_object: bool) -> None:
    global _reply
    _reply = _Reply(is_object)


def replies_with_object() -> bool:
    return _reply.is_object


def end_reply(status: int, has_failed: bool, error: str | None) -> None:
    if _reply.is_object:
        from profdb.render.data import object_lines

        result = Result([]) if _reply.result is None else _reply.result
        # A command that has told its troubles one by one ends with no message of its own.
        error = error or (
            " ".join(_reply.messages) or f"The command ended with status {status}." if has_failed else None
        )
        emit(object_lines(result, status, error, _reply.messages))


def show(result: Result, form: render.Format) -> None:
    if form == render.Format.object:
        _reply.result = result
        return
    warnings = result.presentation.warnings
    say(*(result.notes if form in (render.Format.csv, render.Format.json) else warnings))
    # A comment is read without the log, so Markdown keeps them too.
    if form == render.Format.table:
        for notes in (result.notes, result.presentation.remarks):
            notes[:] = [note for note in notes if note not in warnings]
    width = shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns
    emit(render.lines(result, form, max(width, 20)))


def report_rows(columns: list[str], rows: Iterable[Iterable[object]]) -> None:
    """The rows of the object, for a command whose text has no table."""
    _reply.result = Result(columns, map(tuple, rows))


@contextmanager
def reason_in_markdown(form: render.Format) -> Iterator[None]:
    """A comment must also say why there is no verdict."""
    try:
        yield
    except (ProfdbError, OSError) as error:
        if form == render.Format.markdown:
            from profdb.render.markdown import refusal_lines

            emit(refusal_lines(str(error)))
        raise


def emit(lines: Iterable[str]) -> None:
    _write(sys.stdout, lines, BrokenPipeError)


def say(*messages: str) -> None:
    if _reply.is_object:
        _reply.messages += messages
    else:
        say_now(*messages)


def say_now(*messages: str) -> None:
    """Progress and errors, which a log needs whatever the format."""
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
