"""What the renderers take: rows, and how to show them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol


class Entry(NamedTuple):
    """One cause in a verdict."""

    amount: str
    text: str
    # The line of code, as `file:number`, and its text.
    place: str
    code: str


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
    # The columns that name and quote a line of code, which a terminal shows next, on a line of their own.
    quoted: str | None = None
    # The column of prose that a terminal shows after that, as "Also: …".
    also: str | None = None
    # For a verdict, which is the first note: what people are shown in place of the rows.
    statement: list[Entry] | None = None
    # The notes that follow a verdict at once, and those that a comment must show after its causes.
    lead: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    # What to run next.
    commands: list[str] = field(default_factory=list)
    # Those of the notes that limit what the result means. A command writes them to standard error.
    warnings: list[str] = field(default_factory=list)
    # For `--format object`: the verdict's word, and the numbers that the notes give in prose.
    verdict: str = "unknown"
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def evidence(self) -> list[str]:
        """The notes that say how a verdict was reached."""
        return [note for note in self.notes[1:] if note not in (*self.lead, *self.remarks)]


class Table(Protocol):
    columns: list[str]
    presentation: Presentation

    def iter_rows(self) -> Iterator[tuple[Any, ...]]: ...

    def __iter__(self) -> Iterator[dict[str, Any]]: ...

    def __len__(self) -> int: ...
