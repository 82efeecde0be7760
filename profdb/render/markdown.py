"""Markdown, fit for a pull request comment."""

import re
from collections.abc import Iterator

from profdb.render.cells import cell_formatter, column_title, is_number, printable, shown_columns
from profdb.render.presentation import Table

# An underscore inside a word is no emphasis.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])")


def escaped(text: str) -> str:
    # The word joiner keeps GitHub from notifying whoever has that name.
    return _SPECIAL.sub(r"\\\g<0>", text).replace("@", "@\u2060")


def lines(result: Table) -> Iterator[str]:
    presentation = result.presentation
    if not presentation.is_verdict:
        yield from _notes(result.presentation.notes)
        yield from _table(result)
        return
    yield from (f"### {escaped(printable(result.presentation.notes[0]))}", "")
    # What it costs comes before the rows, and how it was judged after them.
    leading = 1 + (len(result) > 0)
    yield from _notes(result.presentation.notes[1:leading])
    yield from _table(result)
    if presentation.commands:
        # An indented block holds any text, where a fence could be closed by a name.
        yield from ("", "To look further, or to accept the change:", "")
        yield from (f"    {printable(command)}" for command in presentation.commands)
    if rest := result.presentation.notes[leading:]:
        yield from ("", "<details><summary>How this was judged</summary>", "", *_notes(rest), "</details>")


def _notes(notes: list[str]) -> Iterator[str]:
    """Indented notes are a list under the one before."""
    for note, following in zip(notes, [*notes[1:], ""], strict=False):
        yield f"{'- ' * note.startswith(' ')}{escaped(printable(note.strip()))}"
        if not (note.startswith(" ") and following.startswith(" ")):
            yield ""


def _table(result: Table) -> Iterator[str]:
    if not (rows := list(result.iter_rows())):
        yield escaped(printable(result.presentation.empty))
        return
    shown = shown_columns(result, rows)
    if result.presentation.beneath == "why" and (last := result.columns.index("why")) in shown:
        shown.insert(2, shown.pop(shown.index(last)))
    formats = {index: cell_formatter(result.columns[index]) for index in shown}
    yield _row([escaped(column_title(result.columns[index])) for index in shown])
    yield _row(["---:" if any(is_number(row[index]) for row in rows) else "---" for index in shown])
    tree = result.presentation.tree
    for row in rows:
        cells = {result.columns[index]: escaped(formats[index](row[index])) for index in shown}
        if tree:
            cells[tree] = "&emsp;" * row[result.columns.index("depth")] + cells[tree]
        yield _row(list(cells.values()))


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
