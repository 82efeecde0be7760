"""What a worker hands back for one file: its small tables, and the names of the large ones that it staged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from profdb.ingest.find.files import File
from profdb.ingest.read.places import Place
from profdb.model.problems import Problem
from profdb.model.profile import is_date
from profdb.model.tables import has_values

# A file with fewer rows is worth joining with others.
SMALL_ROWS = 20_000
# A host, a device and a step.
TracedStep = tuple[str | None, str | None, int]

# The tables that a run's summary is made from.
SUMMARIZED = ("devices", "op_metrics", "steps", "problems")


class Staged(NamedTuple):
    """A Parquet file in staging, or one that the run already has. It is stored whole or not at all."""

    table: str
    name: str
    rows: int
    places: frozenset[Place]


@dataclass(eq=False)
class Part:
    """One profile of a file, rolled up. `Profile` explains most fields."""

    file: File
    richness: int
    framework: str | None
    host: str | None
    clock: tuple[int, int] | None
    piece: str | None
    identity: str | None
    rank: int | None
    world_size: int | None
    is_merged: bool = False
    repeats_history: bool = False
    # The number of its kernels, or else of its ops, and their time. Merging traces changes neither.
    work: tuple[int, int] | None = None
    tables: dict[str, pa.Table] = field(default_factory=dict)
    staged: list[Staged] = field(default_factory=list)
    traced_steps: list[TracedStep] = field(default_factory=list)
    sha256: str | None = None
    is_cut: bool = False
    # Whether it is the log of a job that may still run. No profile describes the same, and it is always read anew.
    may_grow: bool = False

    @property
    def table_names(self) -> set[str]:
        return {*self.tables, *(each.table for each in self.staged)}

    def coincides(self, other: "Part") -> bool:
        """Whether they may have been recorded at one time."""
        if self.clock is None or other.clock is None or is_date(self.clock[0]) != is_date(other.clock[0]):
            return True
        return self.clock[0] <= other.clock[1] and other.clock[0] <= self.clock[1]


@dataclass
class FileResult:
    file: File
    format: str | None
    sha256: str | None = None
    parts: list[Part] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    readable: bool = True

    @property
    def state(self) -> str:
        if not self.readable:
            return "unreadable"
        return "cut" if any(problem.code == "cut" for problem in self.problems) else "whole"


def traced_steps(tables: Mapping[str, pa.Table]) -> list[TracedStep]:
    """The steps of a profile that has allocations, and no times of steps."""
    if "steps" in tables or "allocations" not in tables or not has_values(tables["allocations"], "step"):
        return []
    allocations = tables["allocations"]
    host, device = (allocations[name][0].as_py() for name in ("host", "device"))
    return [(host, device, step) for step in allocations["step"].unique().drop_null().to_pylist()]
