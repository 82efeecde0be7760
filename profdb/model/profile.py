"""What a reader makes of a file."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import pyarrow as pa

from profdb.model.tables import Row, from_rows
from profdb.model.timeline import MemoryEvents, Timeline

CPU = "CPU"
PS_PER_NS, PS_PER_US = 1000, 10**6


class Richness(IntEnum):
    """Among files that describe one capture, the richer wins. A format can add 1 to 9 to its level."""

    # A table printed for people, with rounded numbers.
    REPORT = 10
    # Events with little more than names and times.
    PLAIN_TRACE = 20
    LOG = 30
    # Exact totals.
    SUMMARY = 40
    # A timeline converted from the profiler's own file.
    EXPORT = 50
    # The profiler's own file.
    CAPTURE = 60
    # A file of one subject, such as memory, which says more about it than the capture.
    DETAIL = 70


@dataclass
class Profile:
    """Rows of stored tables, and a timeline for ingest to roll up. Missing columns are NULL."""

    richness: int
    framework: str | None = None
    host: str | None = None
    tables: dict[str, pa.Table] = field(default_factory=dict)
    timeline: Timeline | None = None
    memory: MemoryEvents | None = None
    # Time zero and the last moment, in nanoseconds: since 1970, or on a clock that the job's ranks share.
    clock: tuple[int, int] | None = None
    # Names the piece of a capture that this is, where a format spreads one over several files.
    piece: str | None = None
    # Equal in copies of one profile, whatever their encoding or columns.
    identity: str | None = None
    # Overrides the reader's name, where one reader knows several formats.
    format: str | None = None
    # The process's place in a distributed job, and how many processes the job has.
    rank: int | None = None
    world_size: int | None = None
    # A window that a recording took after its first. It is stored apart, and is in none of the run's figures.
    is_later: bool = False
    # A tool has merged it with other ranks' profiles into one file.
    is_merged: bool = False
    # A later dump of the same process can hold its history of allocations again.
    repeats_history: bool = False

    def add(self, table: str, rows: Iterable[Row]) -> None:
        if len(made := from_rows(rows)):
            self.tables[table] = made

    def describe(self, settings: Iterable[Row]) -> None:
        self.add("environment", settings)


def settings(values: Mapping[str, object], **place: str | None) -> list[Row]:
    """Rows of `environment`, without the settings that have no value."""
    return [
        {"setting": name, "value": f"{value:.12g}" if isinstance(value, float) else str(value), **place}
        for name, value in values.items()
        if value is not None and value != ""
    ]


def digest(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()


def is_date(moment_ns: int) -> bool:
    """Whether it lies between 2010 and 2100, and so counts neither from boot nor from the capture's start."""
    return 1.26e18 < moment_ns < 4.1e18


def epoch_clock(first_ns: int, last_ns: int) -> tuple[int, int] | None:
    return (first_ns, last_ns) if is_date(first_ns) else None
