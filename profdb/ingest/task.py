"""The work for one file, wherever it runs: read it, roll it up, and write its large tables to staging."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from profdb.ingest.files import File, failure
from profdb.ingest.parts import FileResult, Part, Staged
from profdb.ingest.places import Place, places_of
from profdb.ingest.rollup import Rollup
from profdb.ingest.startup import release_freed_memory
from profdb.ingest.summary import SUMMARIZED, traced_steps
from profdb.model.errors import ReadError
from profdb.model.profile import Profile, digest
from profdb.model.schema import TIMELINE_TABLES
from profdb.model.tables import conform
from profdb.model.threads import helpers
from profdb.readers import registry
from profdb.readers.shared.source import Source
from profdb.store import parquet

# Stands for the format of a file that the profiler made from another file of the run.
DERIVED = "derived"
# About how much of a large file's time has passed after each stage.
_READ, _NESTED, _ROLLED_UP = 0.55, 0.7, 0.9
# The tables of all a run's files meet in one process, so only small ones can.
_STAGED_FROM_BYTES, _STAGED_FROM_EVENTS = 250_000, 1000


class Task(NamedTuple):
    file: File
    # Empty for a derived file, which is not read.
    formats: tuple[str, ...]
    # The file's place in its run.
    ordinal: int
    staging: Path
    keeps_events: bool
    input_pattern: str
    # Whether to stage each device's rows by themselves, since another file may replace those of some.
    is_split: bool
    # The derived files that belong to this one.
    companions: tuple[File, ...] = ()
    # Takes the part that is done. It cannot leave this process.
    on_progress: Callable[[float], None] | None = None

    def result(self) -> FileResult:
        return FileResult(self.file, " + ".join(self.formats) or (None if self.file.fault else DERIVED))


def run_task(task: Task) -> FileResult:
    """Faults of the file become problems. Only a fault of the store raises, as OSError."""
    result = task.result()
    try:
        with task.file.on_disk(task.staging) as file, helpers(0 if file.source().is_small else 2) as threads:
            hashing = threads.submit(file.sha256)
            try:
                source = file.source(task.ordinal)
                source.companions = {each.name: each for each in map(File.source, task.companions)}
                _Reading(task, source, threads).fill(result)
            finally:
                result.sha256 = hashing.result()
                task.file.require_settled()
    except ReadError as error:
        return fail(result, error)
    for part in result.parts:
        part.sha256, part.is_cut = result.sha256, result.state == "cut"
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
            profile.rank,
            profile.world_size,
        )
        defaults = {"host": profile.host, "source": task.file.path}
        if not self._source.is_small:
            # The reader's buffers are free by now, but Arrow would keep them from numpy.
            pa.default_memory_pool().release_unused()
        rollup = Rollup(profile, self._source, re.compile(task.input_pattern))
        self._advance(_NESTED)

        def keep(name: str, table: pa.Table) -> None:
            if name in SUMMARIZED or table.get_total_buffer_size() < _STAGED_FROM_BYTES:
                part.tables[name] = table
            else:
                part.staged += self._stage(name, [table])

        def add_totals() -> None:
            tables = {name: conform(name, table, defaults) for name, table in rollup.tables().items()}
            part.traced_steps = traced_steps(tables)
            self._advance(_ROLLED_UP)
            for name, table in tables.items():
                if task.keeps_events or name not in TIMELINE_TABLES:
                    keep(name, table)

        if rollup.is_huge:
            release_freed_memory()
            add_totals()
            release_freed_memory()
        writing, length = [], len(profile.timeline or ())
        for shard in rollup.event_shards(self._next_event_id) if task.keeps_events else ():
            batches = (conform("events", rows, defaults) for rows in shard)
            if length < _STAGED_FROM_EVENTS:
                keep("events", pa.concat_tables(batches))
            else:
                writing.append(self._threads.submit(self._stage, "events", batches))
        self._next_event_id += length
        if not rollup.is_huge:
            add_totals()
        part.staged += [each for shard in writing for each in shard.result()]
        return part

    def _stage(self, table: str, batches: Iterable[pa.Table]) -> list[Staged]:
        writers: dict[Place | None, parquet.Writer] = {}
        rows, held = Counter[Place | None](), defaultdict[Place | None, set[Place]](set)
        with ExitStack() as stack:
            for batch in batches:
                codes, places = places_of(batch)
                for code, key in enumerate(places) if self._task.is_split else [(0, None)]:
                    own = batch.filter(codes == code) if key and len(places) > 1 else batch
                    if key not in writers:
                        writers[key] = stack.enter_context(parquet.writer(self._task.staging, own))
                    writers[key].write(own)
                    rows[key] += len(own)
                    held[key].update([key] if key else places)
        return [Staged(table, each.name, rows[key], frozenset(held[key])) for key, each in writers.items()]


@contextmanager
def _as_read_errors(format: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise ReadError("needs more memory than there is. Profile fewer steps.", "too_large") from None
    except (ReadError, OSError):
        raise
    except Exception as error:
        if os.environ.get("PROFDB_DEBUG"):
            raise
        message = f"could not be read as {format} ({type(error).__name__}: {str(error)[:200]})."
        raise ReadError(
            f"{message} If the file is sound, this is a fault in profdb.", "unexpected"
        ) from error


def _identity(profile: Profile) -> str | None:
    timeline = profile.timeline
    if profile.identity or profile.piece or timeline is None:
        return profile.identity
    sums = int(timeline.start_ps.sum()), int(timeline.duration_ps.sum())
    return digest((profile.clock, len(timeline), sums))
