"""The work for one file, wherever it runs: read it, roll it up, and write its large tables to staging."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from profdb.ingest.find.files import File, failure
from profdb.ingest.read.parts import FileResult, Part, Staged, traced_steps
from profdb.ingest.read.staging import keep
from profdb.ingest.request import ReadOptions
from profdb.ingest.rollup import Rollup
from profdb.io.source import Source, SpareWorkers
from profdb.model.arrays import look_up
from profdb.model.errors import ReadError
from profdb.model.profile import Profile, digest
from profdb.model.schema import TIMELINE_TABLES
from profdb.model.tables import Tables, conform
from profdb.model.threads import cores, helpers
from profdb.model.timeline import Role, Timeline
from profdb.readers import registry

# Stands for the format of a file that the profiler made from another file of the run.
DERIVED = "derived"
# About how much of a large file's time has passed after each stage.
_READ, _NESTED, _LISTED, _ROLLED_UP = 0.45, 0.55, 0.75, 0.98


class Task(NamedTuple):
    file: File
    # Empty for a derived file, which is not read.
    formats: tuple[str, ...]
    # A number that no other file of the run has.
    ordinal: int
    staging: Path
    keeps_events: bool
    options: ReadOptions
    # Whether to stage each device's rows by themselves, since another file may replace those of some.
    is_split: bool
    # The derived files that belong to this one.
    companions: tuple[File, ...] = ()
    # Takes the part that is done. It cannot leave this process.
    on_progress: Callable[[float], None] | None = None

    def result(self) -> FileResult:
        return FileResult(self.file, " + ".join(self.formats) or (None if self.file.fault else DERIVED))


def run_task(task: Task, workers: SpareWorkers | None = None) -> FileResult:
    """Faults of the file become problems. Only a fault of the store raises, as OSError."""
    result = task.result()
    try:
        with (
            task.file.on_disk(task.staging) as file,
            helpers(0 if file.source().is_small else cores() + 1) as threads,
        ):
            is_too_large = threading.Event()
            hashing = threads.submit(file.sha256, is_too_large.is_set)
            try:
                source = file.source(task.ordinal)
                source.workers = workers
                source.companions = {each.name: each for each in map(File.source, task.companions)}
                _Reading(task, source, threads).fill(result)
            except ReadError as error:
                # Its size was enough to refuse it, so nobody should wait for its checksum.
                if error.code == "too_large":
                    is_too_large.set()
                raise
            finally:
                result.sha256 = hashing.result()
                if not registry.may_grow(task.formats):
                    task.file.require_settled()
    except ReadError as error:
        return fail(result, error)
    for part in result.parts:
        part.sha256, part.is_cut = result.sha256, result.state == "cut"
        part.may_grow = registry.may_grow(task.formats)
    return result


def fail(result: FileResult, error: ReadError) -> FileResult:
    result.parts, result.readable = [], False
    result.problems = [failure(result.file.path, error)]
    return result


class _Reading:
    def __init__(self, task: Task, source: Source, threads: Executor) -> None:
        self._task, self._source, self._threads = task, source, threads
        self._next_event_id = task.ordinal << 32
        source.on_progress = lambda fraction: self._advance(_READ * fraction)

    def _advance(self, fraction: float) -> None:
        if self._task.on_progress and not self._source.is_small:
            self._task.on_progress(fraction)

    def fill(self, result: FileResult) -> None:
        """A log with two kinds of report is read if one of them can be."""
        errors, formats = [], dict[str, None]()
        for name in self._task.formats:
            try:
                with _as_read_errors(name):
                    parts = []
                    for profile in registry.read(name, self._source):
                        formats[profile.format or name] = None
                        parts.append(self._part(profile))
                        # The next profile of the file may be as large.
                        del profile
                result.parts += parts
            except ReadError as error:
                errors.append(error)
        result.format = " + ".join(formats) or result.format
        if errors and not result.parts:
            raise errors[0]
        result.problems = self._source.problems + [failure(result.file.path, error) for error in errors]

    def _part(self, profile: Profile) -> Part:
        task = self._task
        part = Part(
            task.file,
            profile.richness,
            profile.framework,
            profile.host,
            profile.clock,
            profile.piece,
            _identity(profile),
            # A later window does not make up for a rank that the first one lacks.
            None if profile.is_later else profile.rank,
            profile.world_size,
            profile.is_merged,
            profile.repeats_history,
            _work(profile.timeline) if profile.timeline and not profile.is_later else None,
        )
        defaults = {"host": profile.host, "source": task.file.path}
        if not self._source.is_small:
            # The reader's buffers are free by now, but Arrow would keep them from numpy.
            pa.default_memory_pool().release_unused()
        step_pattern = re.compile(task.options.step_pattern) if task.options.step_pattern else None
        rollup = Rollup(profile, self._source, re.compile(task.options.input_pattern), step_pattern)
        self._advance(_NESTED)

        def totals(tables: Tables) -> Tables:
            telling_steps: dict[str, pa.Table] = {}
            for name, table in tables:
                table = conform(name, table, defaults)
                if name in ("steps", "allocations"):
                    telling_steps[name] = table
                if task.keeps_events or name not in TIMELINE_TABLES:
                    yield name, table
            # Both tables come in one group.
            if telling_steps:
                part.traced_steps = traced_steps(telling_steps)

        def kept(batches: Tables) -> tuple[dict[str, pa.Table], list[Staged]]:
            return keep(batches, task.staging, task.is_split)

        writing = [
            self._threads.submit(kept, (("events", conform("events", rows, defaults)) for rows in shard))
            for shard in (rollup.event_shards(self._next_event_id) if task.keeps_events else ())
        ]
        self._next_event_id += profile.timeline.length_with_instants if profile.timeline else 0
        if rollup.is_huge:
            for shard in writing:
                shard.result()
            self._advance(_LISTED)
        threads = helpers(0) if rollup.is_huge else self._threads
        writing += [threads.submit(kept, totals(tables)) for tables in rollup.table_groups()]
        results = [each.result() for each in writing]
        self._advance(_ROLLED_UP)
        for tables, staged in results:
            for name, table in tables.items():
                part.tables[name] = (
                    pa.concat_tables([part.tables[name], table]) if name in part.tables else table
                )
            part.staged += staged
        return part


@contextmanager
def _as_read_errors(format: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise ReadError("needs more memory than there is. Profile fewer steps.", "too_large") from None
    except BrokenExecutor:
        message = "ended a worker that read it, probably for lack of memory. Try --jobs 1."
        raise ReadError(message, "worker_died") from None
    except (ReadError, OSError):
        raise
    except Exception as error:
        if os.environ.get("PROFDB_DEBUG"):
            raise
        message = f"could not be read as {format} ({type(error).__name__}: {str(error)[:200]})."
        raise ReadError(
            f"{message} If the file is sound, this is a fault in profdb.", "unexpected"
        ) from error


def _work(timeline: Timeline) -> tuple[int, int] | None:
    for role in (Role.KERNEL, Role.OP):
        chosen = look_up(np.array([label.role == role for label in timeline.labels]), timeline.label)
        if chosen.any():
            return int(np.count_nonzero(chosen)), int(timeline.duration_ps.sum(where=chosen))
    return None


def _identity(profile: Profile) -> str | None:
    timeline = profile.timeline
    if profile.identity or profile.piece or timeline is None:
        return profile.identity
    sums = int(timeline.start_ps.sum()), int(timeline.duration_ps.sum())
    return digest((profile.clock, len(timeline), sums))
