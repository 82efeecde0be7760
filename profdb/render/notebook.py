"""A result as HTML, which notebooks show."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import islice

from profdb.render.cells import cell_formatter, column_title, is_number, printable, shown_columns
from profdb.render.presentation import Table

MOST_ROWS = 60


def html(result: Table) -> str:
    # These classes keep MathJax from reading a name with dollars as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(_parts(result))}</div>'


def _parts(result: Table) -> Iterator[str]:
    presentation = result.presentation
    if presentation.statement is None:
        yield from _paragraphs(presentation.notes)
        yield from _rows(result)
    else:
        yield f"<p><strong>{_text(presentation.notes[0])}</strong></p>"
        yield from _paragraphs(presentation.lead)
        if presentation.statement:
            rows = [
                [_text(each.amount), _text(each.text), _text(each.place), f"<code>{_text(each.code)}</code>"]
                for each in presentation.statement
            ]
            yield _table(["change", "cause", "line", "code"], rows, [True, False, False, False])
        yield from _paragraphs([*presentation.remarks, *presentation.evidence])
    yield from (f"<pre>{_text(command)}</pre>" for command in presentation.commands)


def _rows(result: Table) -> Iterator[str]:
    rows = list(islice(result.iter_rows(), MOST_ROWS))
    if not rows:
        yield from _paragraphs([result.presentation.empty])
        return
    shown, tree = shown_columns(result, rows), result.presentation.tree
    formats = {at: cell_formatter(result.columns[at]) for at in shown}

    def cell(row: Sequence[object], at: int) -> str:
        depth = row[result.columns.index("depth")] if result.columns[at] == tree else 0
        return "&emsp;" * int(str(depth)) + escape(formats[at](row[at]))

    yield _table(
        [column_title(result.columns[at]) for at in shown],
        [[cell(row, at) for at in shown] for row in rows],
        [any(is_number(row[at]) for row in rows) for at in shown],
    )
    if len(result) > MOST_ROWS:
        yield f"<p>… and {len(result) - MOST_ROWS:,} more rows</p>"


def _table(titles: list[str], rows: list[list[str]], are_numbers: list[bool]) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        sides = ("right" if is_numeric else "left" for is_numeric in are_numbers)
        pairs = zip(cells, sides, strict=True)
        return (
            "<tr>"
            + "".join(f'<{tag} style="text-align:{side}">{cell}</{tag}>' for cell, side in pairs)
            + "</tr>"
        )

    body = "".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', map(escape, titles))}</thead><tbody>{body}</tbody></table>"


def _paragraphs(notes: Iterable[str]) -> Iterator[str]:
    return (f'<p style="white-space:pre-wrap;margin:0.2em 0">{_text(note)}</p>' for note in notes)


def _text(text: str) -> str:
    return escape(printable(text))
