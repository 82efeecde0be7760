"""The errors that profdb raises on purpose. Their messages are written for users."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import accumulate

_LIST_CHARACTERS = 400


class ProfdbError(Exception):
    """Bad input or usage. The CLI prints the message and exits with status 2."""


class StoreError(ProfdbError):
    """The store cannot be read or written."""


class QueryError(ProfdbError):
    """DuckDB or Jinja refused a query."""


class ReadError(ProfdbError):
    """A file cannot be read. The message continues a sentence that starts with the file's path."""

    def __init__(self, message: str, code: str = "damaged", line: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.line = line


def unknown(kind: str, name: str, known: Iterable[str]) -> ProfdbError:
    """The error for a name that does not exist, with the closest names that do."""
    names = list(known)
    if close := get_close_matches(name, names, n=3):
        hint = f"Did you mean {' or '.join(map(repr, close))}?"
    elif names:
        shown = max(sum(length <= _LIST_CHARACTERS for length in accumulate(map(len, names))), 1)
        hint = f"Choose from: {', '.join(names[:shown])}{', …' if len(names) > shown else '.'}"
    else:
        hint = "There are none."
    return ProfdbError(f"No {kind} named {name!r}. {hint}")
