"""What the renderers take: rows, and how to show them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass
class Presentation:
    """How people are shown a result. CSV, JSON and data frames ignore it."""

    # Lines above the table.
    notes: list[str] = field(default_factory=list)
    # What to say in place of no rows.
    empty: str = "No rows."
    # The column whose values become headings.
    section: str | None = None
    # The column to draw as a tree, by the `depth` column.
    tree: str | None = None
    hidden: list[str] = field(default_factory=list)
    hide_unknown: bool = False
    # The column to draw bars for.
    bars: str | None = None
    # The column of prose, which is wrapped where others are shortened.
    wrapped: str | None = None
    # The columns of prose that a terminal shows beneath their row, with spaces between their names.
    beneath: str | None = None
    # The columns that name and quote a line of code, which a terminal shows last, on a line of their own.
    quoted: str | None = None
    # Whether the first note is a verdict, which heads a comment. The others then follow the rows.
    is_verdict: bool = False
    # What to run next.
    commands: list[str] = field(default_factory=list)
    # Those of the notes that limit what the result means. A command writes them to standard error.
    warnings: list[str] = field(default_factory=list)


class Table(Protocol):
    columns: list[str]
    presentation: Presentation

    def iter_rows(self) -> Iterator[tuple[Any, ...]]: ...

    def __iter__(self) -> Iterator[dict[str, Any]]: ...

    def __len__(self) -> int: ...
