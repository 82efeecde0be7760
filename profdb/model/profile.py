"""What a reader makes of a file."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum, auto

import pyarrow as pa

from profdb.model.tables import Row, from_rows
from profdb.model.timeline import MemoryEvents, Timeline

CPU = "CPU"
PS_PER_NS, PS_PER_US = 1000, 10**6


class Richness(IntEnum):
    """Among files that describe one capture, a later one here wins over an earlier one."""

    TFPROF_CODE = auto()
    TFPROF_OP = auto()
    TFPROF_GRAPH = auto()
    TFPROF_SCOPE = auto()
    CHROME_TRACE = auto()
    ALLOCATION_LOG = auto()
    TPU_TRACE = auto()
    TPU_STATS = auto()
    OP_PROFILE = auto()
    TF1_TIMELINE = auto()
    STEP_STATS = auto()
    KINETO = auto()
    MEMORY_SNAPSHOT = auto()
    XSPACE = auto()


@dataclass
class Profile:
    """Rows of stored tables, and a timeline for ingest to roll up. Missing columns are NULL."""

    richness: Richness
    framework: str | None = None
    host: str | None = None
    tables: dict[str, pa.Table] = field(default_factory=dict)
    timeline: Timeline | None = None
    memory: MemoryEvents | None = None
    # The first and last moment, in nanoseconds since 1970, if the file has such a clock.
    clock: tuple[int, int] | None = None
    # Names the piece of a capture that this is, where a format spreads one over several files.
    piece: str | None = None
    # Equal in copies of one profile, whatever their encoding or columns.
    identity: str | None = None
    # Overrides the reader's name, where one reader knows several formats.
    format: str | None = None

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


def epoch_clock(first_ns: int, last_ns: int) -> tuple[int, int] | None:
    """The interval, unless it counts from boot or from the capture's start (outside 2010 to 2100)."""
    return (first_ns, last_ns) if 1.26e18 < first_ns < 4.1e18 else None
