"""What a worker hands back for one file: the names of staged files, and a few facts about them."""

from collections import Counter
from dataclasses import dataclass, field

from profdb.ingest.files import File
from profdb.model.problems import Problem

# A side, a host and a device.
Clock = tuple[str, str | None, str | None]


@dataclass
class Part:
    """One profile of a file, written to Parquet. `Profile` explains the first fields."""

    path: str
    richness: int
    framework: str | None
    host: str | None
    clock: tuple[int, int] | None
    piece: str | None
    identity: str | None
    files: dict[str, list[str]] = field(default_factory=dict)
    row_counts: dict[str, int] = field(default_factory=dict)
    # The groups of `OP_MEASURES` that its ops have. Time is named by its side.
    measures: set[str] = field(default_factory=set)
    device_types: list[str] = field(default_factory=list)
    steps: dict[Clock, Counter[int]] = field(default_factory=dict)
    # By side: the steps' periods, and their durations.
    step_times_ps: dict[str, tuple[list[int], list[int]]] = field(default_factory=dict)


@dataclass
class FileResult:
    file: File
    format: str
    sha256: str | None = None
    parts: list[Part] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    readable: bool = True

    @property
    def state(self) -> str:
        if not self.readable:
            return "unreadable"
        return "cut" if any(problem.code == "cut" for problem in self.problems) else "whole"
