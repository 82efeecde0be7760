"""A verdict for the terminal: one sentence, a line for each cause, and then what it rests on."""

import textwrap
from collections.abc import Iterator

from rich.cells import cell_len

from profdb.render.cells import printable
from profdb.render.presentation import Entry, Presentation

_INDENT, _GAP, _WIDE_GAP = "  ", "  ", "   "


def statement_lines(presentation: Presentation, width: int) -> Iterator[str]:
    blocks = [
        _wrapped([presentation.notes[0], *presentation.lead], width),
        list(_entry_lines(presentation.statement or [], width)),
        _wrapped([*presentation.remarks, *presentation.evidence], width),
    ]
    for number, block in enumerate(filter(None, blocks)):
        yield from [""] * (number > 0) + block


def _wrapped(notes: list[str], width: int) -> list[str]:
    return [line for note in notes for line in textwrap.wrap(printable(note), width, break_on_hyphens=False)]


def _entry_lines(entries: list[Entry], width: int) -> Iterator[str]:
    """The line of code stands beside its cause if all of them fit, and else beneath it."""
    entries = [Entry(*map(printable, entry)) for entry in entries]
    amount_width = max((cell_len(entry.amount) for entry in entries), default=0)
    margin = " " * (len(_INDENT) + amount_width + len(_GAP))
    placed = [entry for entry in entries if entry.place]
    text_width = max((cell_len(entry.text) for entry in placed), default=0)
    place_width = max((cell_len(entry.place) for entry in placed), default=0)

    def quote(entry: Entry) -> str:
        return f"{entry.place:<{place_width}}{_GAP}{entry.code}".rstrip()

    is_beside = all(
        len(margin) + text_width + len(_WIDE_GAP) + cell_len(quote(each)) <= width for each in placed
    )
    for entry in entries:
        start = f"{_INDENT}{entry.amount:>{amount_width}}{_GAP}"
        if entry.place and is_beside:
            yield f"{start}{entry.text}{' ' * (text_width - cell_len(entry.text))}{_WIDE_GAP}{quote(entry)}"
            continue
        yield from textwrap.wrap(
            entry.text, width, initial_indent=start, subsequent_indent=margin, break_on_hyphens=False
        )
        if entry.place:
            said = f"{entry.place}{_GAP}{entry.code}"
            yield from textwrap.wrap(
                said, width, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
            )
