"""Deleting what no reader or writer can still hold. Callers hold the writers' lock."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from profdb.model.schema import TABLES
from profdb.store import locks
from profdb.store.layout import Layout, partition_name, replace_file
from profdb.store.manifest import FORMAT_VERSION, Manifest, RunRecord

STAGING_LOCK = "lock"


class Backup(msgspec.Struct):
    """A run's manifest entry, kept in a file of its own."""

    format_version: int
    run: str
    record: RunRecord

    @classmethod
    def refresh(cls, layout: Layout, current: Manifest, run: str) -> None:
        path = layout.record(run)
        if run not in current:
            path.unlink(missing_ok=True)
            return
        content = msgspec.json.encode(cls(FORMAT_VERSION, run, current[run]))
        if not path.exists() or path.read_bytes() != content:
            replace_file(path, content)


def sweep(layout: Layout, current: Manifest) -> None:
    """Clear dead writers' staging, and the files that recent commits replaced or orphaned."""
    clear_staging(layout)
    notes = list(layout.unswept.glob("*.json"))
    # A reader that starts after this test reads the current manifest, so it is safe too.
    if not notes or not locks.is_free(layout.readers_lock):
        return
    runs = {run for note in notes for run in _noted_runs(note)}
    for run in runs:
        Backup.refresh(layout, current, run)
    partitions = [layout.partition(table, run) for table in TABLES for run in runs]
    clear_partitions(filter(Path.is_dir, partitions), _live_names(current, runs))
    for note in notes:
        note.unlink()


def clear_staging(layout: Layout) -> list[int]:
    """Returns the sizes of the deleted files."""
    sizes = []
    for folder in layout.staging.glob("*/"):
        if locks.is_free(folder / STAGING_LOCK):
            sizes += [path.stat().st_size for path in folder.glob("*.parquet")]
            shutil.rmtree(folder, ignore_errors=True)
    return sizes


def clear_partitions(partitions: Iterable[Path], live_names: set[str]) -> list[int]:
    """Returns the sizes of the deleted files."""
    sizes = []
    for partition in partitions:
        for path in partition.glob("*.parquet"):
            if path.name not in live_names:
                sizes.append(path.stat().st_size)
                path.unlink()
        with suppress(OSError):
            partition.rmdir()
    return sizes


def file_names(records: Iterable[RunRecord]) -> set[str]:
    return {name for record in records for names in record.files.values() for name in names}


def _live_names(current: Manifest, runs: set[str]) -> set[str]:
    # Where the file system ignores case, runs `a` and `A` share a folder.
    folded = {partition_name(run).lower() for run in runs}
    return file_names(current[run] for run in current if partition_name(run).lower() in folded)


def _noted_runs(note: Path) -> list[str]:
    try:
        return msgspec.json.decode(note.read_bytes(), type=list[str])
    except msgspec.DecodeError:
        return []
