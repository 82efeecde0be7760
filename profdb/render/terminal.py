"""Tables that fit a terminal's width."""

import itertools
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len, set_cell_size

from profdb.render.cells import cell_formatter, column_title, is_number, printable, shown_columns
from profdb.render.presentation import Table
from profdb.render.statement import statement_lines

_GAP = "  "
# Long results are laid out in pages, so that the first lines come at once.
_PAGE_ROWS = 5000
_BAR_CELLS = 24
_EIGHTHS = " ▏▎▍▌▋▊▉"
# The first text column names the row, so it gives way last.
_LEAST_NAME_WIDTH, _LEAST_TEXT_WIDTH = 28, 12

Rows = Sequence[Sequence[Any]]


@dataclass
class _Column:
    name: str
    cells: list[str]
    is_numeric: bool = False
    wraps: bool = False

    def __post_init__(self) -> None:
        self.header = [column_title(self.name)]
        self.content_width = max(map(cell_len, self.cells))
        self.width = max(self.content_width, cell_len(self.header[0]))

    def fold_header(self) -> None:
        words = self.header[0].split("_")
        self.width = max(self.content_width, *map(cell_len, words))
        self.header = textwrap.wrap(" ".join(words), max(self.width, 1)) or [""]

    def least_text_width(self) -> int:
        """Wrapping must not break a word, such as a tensor's shape, in the middle of a number."""
        words = " ".join(self.cells).split() if self.wraps else []
        return max(_LEAST_TEXT_WIDTH, min(max(map(cell_len, words), default=0), _LEAST_NAME_WIDTH))

    def fitted(self, text: str) -> str:
        text = _shortened(text, self.width)
        padding = " " * (self.width - cell_len(text))
        return padding + text if self.is_numeric else text + padding


def table_lines(result: Table, width: int, max_rows: int | None = None) -> Iterator[str]:
    presentation = result.presentation
    if presentation.statement is None:
        yield from _notes_and_rows(result, width, max_rows)
    else:
        yield from statement_lines(presentation, width)
    if presentation.commands:
        yield from ("", "Next:", *(f"  {printable(command)}" for command in presentation.commands))


def _notes_and_rows(result: Table, width: int, max_rows: int | None) -> Iterator[str]:
    presentation = result.presentation
    for note in presentation.notes:
        yield from _paragraph(note, width)
    rows = itertools.islice(result.iter_rows(), max_rows)
    if (first := next(rows, None)) is None:
        yield from _paragraph(presentation.empty, width)
        return
    needs_gap = bool(presentation.notes)
    section = result.columns.index(presentation.section) if presentation.section in result.columns else None
    for title, its_rows in itertools.groupby(
        itertools.chain([first], rows), lambda row: None if section is None else row[section]
    ):
        while page := list(itertools.islice(its_rows, _PAGE_ROWS)):
            yield from [""] * needs_gap
            yield from _paragraph(f"{presentation.section}: {title}", width) if title is not None else ()
            yield from _table(_columns(result, page), width, _remarks(result, page))
            needs_gap = True
    if max_rows and len(result) > max_rows:
        yield f"… and {len(result) - max_rows:,} more rows"


def _paragraph(text: str, width: int) -> list[str]:
    """An indented one hangs."""
    hanging = " " * 14 * text.startswith(" ") * (width > 40)
    return textwrap.wrap(printable(text), width, break_on_hyphens=False, subsequent_indent=hanging)


def _remarks(result: Table, rows: Rows) -> list[list[str]]:
    """The paragraphs beneath each row."""

    def joined(names: str | None, gap: str, row: Sequence[Any]) -> str:
        return gap.join(filter(None, (row[result.columns.index(name)] for name in (names or "").split())))

    beneath, quoted = result.presentation.beneath, result.presentation.quoted
    remarks = []
    for row in rows:
        also = joined(result.presentation.also, " ", row)
        paragraphs = joined(beneath, " ", row), joined(quoted, _GAP, row), also and f"Also: {also}"
        remarks.append(list(filter(None, paragraphs)))
    return remarks


def _columns(result: Table, rows: Rows) -> list[_Column]:
    presentation, columns = result.presentation, []
    for index in shown_columns(result, rows):
        name, values = result.columns[index], [row[index] for row in rows]
        if name in (
            presentation.section,
            presentation.also,
            *f"{presentation.beneath or ''} {presentation.quoted or ''}".split(),
        ):
            continue
        cells = list(map(cell_formatter(name), values))
        if name == presentation.tree and "depth" in result.columns:
            branches = _branches([row[result.columns.index("depth")] for row in rows])
            cells = [branch + cell for branch, cell in zip(branches, cells, strict=True)]
        columns.append(_Column(name, cells, any(map(is_number, values)), name == presentation.wrapped))
        if name == presentation.bars:
            columns.append(_Column("", _bars(values), is_numeric=True))
    return columns


def _table(columns: list[_Column], width: int, remarks: list[list[str]]) -> Iterator[str]:
    left_out = _fit(columns, width)
    height = max((len(column.header) for column in columns), default=0)
    for line in zip(*([""] * (height - len(c.header)) + c.header for c in columns), strict=True):
        yield _line(columns, line)
    yield _GAP.join("─" * column.width for column in columns)
    for paragraphs, *cells in zip(remarks, *(column.cells for column in columns), strict=True):
        parts = [textwrap.wrap(t, c.width) if c.wraps else [t] for c, t in zip(columns, cells, strict=True)]
        for line in itertools.zip_longest(*parts, fillvalue=""):
            yield _line(columns, line)
        for number, paragraph in enumerate(paragraphs):
            yield from textwrap.wrap(
                printable(paragraph),
                width,
                initial_indent="    " if number else "  └ ",
                subsequent_indent="    ",
                break_on_hyphens=False,
            )
    if left_out:
        yield from _paragraph(f"No room for: {', '.join(left_out)}. --format csv has all columns.", width)


def _line(columns: list[_Column], texts: Sequence[str]) -> str:
    return _GAP.join(column.fitted(text) for column, text in zip(columns, texts, strict=True)).rstrip()


def _fit(columns: list[_Column], width: int) -> list[str]:
    """Fold headers, leave out the last columns, and shorten text. Numbers stay whole."""

    def excess(widths: list[int]) -> int:
        return sum(widths) + len(_GAP) * (len(widths) - 1) - width

    if excess([column.width for column in columns]) > 0:
        for column in columns:
            column.fold_header()
    texts = [index for index, column in enumerate(columns) if not column.is_numeric]
    least = [column.width for column in columns]
    for index in texts:
        floor = _LEAST_NAME_WIDTH if index == texts[0] else columns[index].least_text_width()
        least[index] = min(least[index], width, floor)
    left_out: list[str] = []
    while len(columns) > 1 and excess(least[: len(columns)]) > 0:
        left_out.insert(0, columns.pop().name or "bars")
    for index in texts:
        if index < len(columns):
            columns[index].width = min(columns[index].width, width)
    for _ in range(excess([column.width for column in columns])):
        if loose := [
            index for index in texts if index < len(columns) and columns[index].width > least[index]
        ]:
            columns[max(loose, key=lambda index: columns[index].width / least[index])].width -= 1
    return left_out


def _shortened(text: str, width: int) -> str:
    """Names differ at both ends, so the middle goes."""
    if cell_len(text) <= width:
        return text
    tail = (width - 1) // 2
    return f"{set_cell_size(text, width - 1 - tail)}…{set_cell_size(text[::-1], tail)[::-1]}"


def _branches(depths: list[int]) -> list[str]:
    """The lines before each name of a tree, whose rows come parents first."""
    branches, continues = [], set[int]()
    for depth in reversed(depths):
        trunk = "".join("│  " if level in continues else "   " for level in range(1, depth))
        branches.append(trunk + ("├─ " if depth in continues else "└─ ") if depth else "")
        continues = {level for level in continues if level < depth} | {depth}
    return branches[::-1]


def _bars(values: list[Any]) -> list[str]:
    top = max((value for value in values if value), default=1)
    lengths = [divmod(round(max(value or 0, 0) / top * _BAR_CELLS * 8), 8) for value in values]
    return [("█" * whole + _EIGHTHS[part]).rstrip().ljust(_BAR_CELLS) for whole, part in lengths]
