"""Markdown, fit for a pull request comment."""

import re
from collections.abc import Iterator

from profdb.model.text import short_hashes
from profdb.render.cells import cell_formatter, column_title, is_number, printable, shown_columns
from profdb.render.presentation import Entry, Table

# An underscore inside a word is no emphasis.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])")


def escaped(text: str) -> str:
    # The word joiner keeps GitHub from notifying whoever has that name.
    return _SPECIAL.sub(r"\\\g<0>", text).replace("@", "@\u2060")


def lines(result: Table) -> Iterator[str]:
    presentation = result.presentation
    if presentation.statement is None:
        yield from _notes(presentation.notes)
        yield from _table(result)
        return
    yield from (f"### {escaped(printable(presentation.notes[0]))}", "", *_notes(presentation.lead))
    if presentation.statement:
        yield from (*_statement(presentation.statement), "")
    yield from _notes(presentation.remarks)
    if presentation.commands:
        yield from ("Next:", "", *_block(presentation.commands), "")
    if evidence := presentation.evidence:
        yield from ("<details><summary>How this was judged</summary>", "", *_notes(evidence), "</details>")


def refusal_lines(reason: str) -> Iterator[str]:
    first, *rest = short_hashes(reason).splitlines() or [""]
    yield from ("### There is no verdict", "", *_notes([first]), *_block(rest))


def _block(texts: list[str]) -> Iterator[str]:
    """An indented block holds any text, where a fence could be closed by a name."""
    return (f"    {printable(text)}" for text in texts)


def _statement(entries: list[Entry]) -> Iterator[str]:
    columns = 3 if any(entry.place for entry in entries) else 2
    yield _row(["Change", "Cause", "Line"][:columns])
    yield _row(["---:", "---", "---"][:columns])
    for amount, text, place, code in (map(printable, entry) for entry in entries):
        line = f"{escaped(place)} {_code(code)}" if code else escaped(place)
        yield _row([escaped(amount), escaped(text), line][:columns])


def _code(text: str) -> str:
    """In a table, a bar ends the cell even inside a code span, and a backslash before it would undo its escape."""
    if "\\|" in text:
        return escaped(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * (len(fence) > 1)
    return fence + padding + text.replace("|", "\\|") + padding + fence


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
