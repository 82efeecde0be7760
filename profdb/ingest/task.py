"""The work for one file, wherever it runs: read it, roll it up, and write Parquet to staging."""

import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from profdb.ingest.files import File, is_url
from profdb.ingest.parts import FileResult, Part
from profdb.ingest.plan import DERIVED, file_sha256
from profdb.ingest.request import ReadOptions
from profdb.ingest.rollup import Rollup
from profdb.model.errors import ReadError
from profdb.model.problems import Problem, Severity
from profdb.model.profile import Profile, digest
from profdb.model.schema import OP_MEASURES, TIMELINE_TABLES
from profdb.model.tables import conform, has_values, rows_where
from profdb.readers import registry
from profdb.readers.shared.source import Source, unreadable
from profdb.store import parquet

# No data is missing where a file is empty, or is no profile at all.
_SEVERITIES: dict[str, Severity] = {"empty": "warning", "foreign": "info"}


class Task(NamedTuple):
    file: File
    format: str
    ordinal: int
    staging: Path
    options: ReadOptions


def run_task(task: Task) -> FileResult:
    """Faults of the file become problems. Only a fault of the store raises, as OSError."""
    result = FileResult(task.file, task.format)
    try:
        with _on_disk(task) as file, ThreadPoolExecutor(2) as threads:
            hashing = threads.submit(_sha256, file)
            source = Source(file.path, file.open, file.size_bytes, task.ordinal)
            try:
                for profile in registry.read(task.format, source) if task.format != DERIVED else ():
                    result.format = profile.format or task.format
                    result.parts.append(_write(profile, source, task, threads))
            finally:
                result.sha256 = hashing.result()
                _require_settled(task.file)
            result.problems = source.problems
    except ReadError as error:
        fail(result, error)
    except MemoryError:
        fail(result, ReadError("needs more memory than there is. Profile fewer steps.", "too_large"))
    except OSError:
        raise
    except Exception as error:
        if os.environ.get("PROFDB_DEBUG"):
            raise
        message = f"could not be read as {task.format} ({type(error).__name__}: {str(error)[:200]})."
        fail(result, ReadError(f"{message} If the file is sound, this is a fault in profdb.", "unexpected"))
    return result


def fail(result: FileResult, error: ReadError) -> FileResult:
    severity = _SEVERITIES.get(error.code, "error")
    result.parts, result.readable = [], False
    result.problems = [Problem(result.file.path, severity, error.code, str(error), error.line)]
    return result


@contextmanager
def _on_disk(task: Task) -> Iterator[File]:
    """Readers pass over a file more than once, so a remote one is fetched first."""
    if not is_url(task.file.location):
        yield task.file
        return
    with tempfile.NamedTemporaryFile(dir=task.staging) as copy:
        try:
            with task.file.open() as remote:
                shutil.copyfileobj(remote, copy, 2**24)
            copy.flush()
        except OSError as error:
            raise unreadable(error) from error
        yield task.file._replace(location=copy.name)


def _sha256(file: File) -> str:
    try:
        return file_sha256(file)
    except OSError as error:
        raise unreadable(error) from error


def _require_settled(file: File) -> None:
    try:
        if file.has_changed():
            raise ReadError("is still being written. Ingest it again when the profiler is done.", "unsettled")
    except OSError as error:
        raise unreadable(error) from error


def _write(profile: Profile, source: Source, task: Task, threads: ThreadPoolExecutor) -> Part:
    part = Part(
        source.path,
        profile.richness,
        profile.framework,
        profile.host,
        profile.clock,
        profile.piece,
        _identity(profile),
    )
    defaults = {"host": profile.host, "source": source.path}
    # The reader's buffers are free by now, but Arrow would keep them from numpy.
    pa.default_memory_pool().release_unused()
    rollup = Rollup(profile, source, re.compile(task.options.input_pattern))

    def write_totals() -> None:
        tables = {name: conform(name, table, defaults) for name, table in rollup.tables().items()}
        for name, table in tables.items():
            if task.options.events or name not in TIMELINE_TABLES:
                part.files[name] = [parquet.write(task.staging, [table])]
                part.row_counts[name] = len(table)
        _describe(part, tables)

    if rollup.is_huge:
        write_totals()
        pa.default_memory_pool().release_unused()
    shards = [
        threads.submit(parquet.write, task.staging, (conform("events", batch, defaults) for batch in shard))
        for shard in (rollup.event_shards(task.ordinal << 32) if task.options.events else ())
    ]
    if not rollup.is_huge:
        write_totals()
    if shards:
        part.files["events"] = [shard.result() for shard in shards]
        part.row_counts["events"] = len(profile.timeline or ())
    return part


def _identity(profile: Profile) -> str | None:
    timeline = profile.timeline
    if profile.identity or profile.piece or timeline is None:
        return profile.identity
    sums = int(timeline.start_ps.sum()), int(timeline.duration_ps.sum())
    return digest((profile.clock, len(timeline), sums))


def _describe(part: Part, tables: dict[str, pa.Table]) -> None:
    if (ops := tables.get("op_metrics")) is not None:
        part.measures = {
            name for name, group in OP_MEASURES.items() if any(has_values(ops, c) for c in group)
        }
        part.measures.discard("time")
        for side in ("device", "host"):
            timed = rows_where(ops.select(["side", "self_time_ps", "time_share"]), "side", side)
            if has_values(timed, "self_time_ps") or has_values(timed, "time_share"):
                part.measures.add(side)
    if (devices := tables.get("devices")) is not None:
        part.device_types = devices["device_type"].drop_null().to_pylist()
    if (steps := tables.get("steps")) is not None:
        names = ("side", "host", "device", "step", "period_ps", "duration_ps")
        for side, host, device, step, period, duration in zip(
            *(steps[n].to_pylist() for n in names), strict=True
        ):
            part.steps.setdefault((side, host, device), Counter())[step] += 1
            periods, durations = part.step_times_ps.setdefault(side, ([], []))
            periods += [period] if period else []
            durations.append(duration)
    elif (allocations := tables.get("allocations")) is not None and has_values(allocations, "step"):
        clock = "memory", part.host, allocations["device"][0].as_py()
        part.steps[clock] = Counter(allocations["step"].unique().drop_null().to_pylist())
