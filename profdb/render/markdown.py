"""Markdown, fit for a pull request comment."""

import re
from collections.abc import Iterator

from profdb.query.results import Result
from profdb.render.cells import cell_formatter, is_number, printable, shown_columns

# An underscore inside a word is no emphasis.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])")


def escaped(text: str) -> str:
    # The word joiner keeps GitHub from notifying whoever has that name.
    return _SPECIAL.sub(r"\\\g<0>", text).replace("@", "@\u2060")


def lines(result: Result) -> Iterator[str]:
    for note in result.notes:
        yield escaped(printable(note))
        yield ""
    if not (rows := result.rows):
        yield escaped(printable(result.presentation.empty))
        return
    shown = shown_columns(result, rows)
    formats = {index: cell_formatter(result.columns[index]) for index in shown}
    yield _row([escaped(printable(result.columns[index])) for index in shown])
    yield _row(["---:" if any(is_number(row[index]) for row in rows) else "---" for index in shown])
    tree = result.presentation.tree
    for row in rows:
        cells = {result.columns[index]: escaped(formats[index](row[index])) for index in shown}
        if tree:
            cells[tree] = "&emsp;" * row[result.columns.index("depth")] + cells[tree]
        yield _row(list(cells.values()))


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
