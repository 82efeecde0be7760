"""Checking and repairing a whole store."""

from typing import NamedTuple

import msgspec
import pyarrow as pa

from profdb.model.errors import StoreError
from profdb.model.schema import TABLES
from profdb.store import commit, locks, manifest, parquet, sweep
from profdb.store.layout import Layout
from profdb.store.manifest import Manifest, RunRecord


class Fault(NamedTuple):
    run: str | None
    file: str
    fault: str


def clear_leftovers(layout: Layout) -> tuple[list[int], bool]:
    """Returns the sizes of the deleted files, and whether a reader made some wait."""
    with commit.writing(layout):
        current = manifest.load(layout)
        sizes = sweep.clear_staging(layout)
        for run in current:
            sweep.Backup.refresh(layout, current, run)
        if not locks.is_free(layout.readers_lock):
            return sizes, True
        partitions = [path for table in TABLES for path in (layout.root / table).glob("run=*")]
        sizes += sweep.clear_partitions(partitions, sweep.file_names(current.values()))
        sweep.sweep(layout, current)
        return sizes, False


def find_faults(layout: Layout) -> list[Fault]:
    with locks.shared(layout.readers_lock):
        return [
            fault for run, record in manifest.load(layout).items() for fault in _faults(layout, run, record)
        ]


def rebuild_manifest(layout: Layout) -> int | None:
    """Restore a lost manifest from the runs' own records. Returns their number; None if it was sound."""
    with commit.writing(layout):
        try:
            list(manifest.load(layout).values())
            return None
        except manifest.LostManifestError:
            pass
        rebuilt = Manifest()
        for path in sorted(layout.records.glob("*.json")):
            try:
                backup = msgspec.json.decode(path.read_bytes(), type=sweep.Backup)
            except (msgspec.DecodeError, UnicodeError) as error:
                raise StoreError(
                    f"The record {path} is damaged too ({error}). Delete it to rebuild without its run."
                ) from error
            manifest.require_known_version(backup.format_version, layout)
            rebuilt[backup.run] = backup.record
        manifest.save(layout, rebuilt)
        return len(rebuilt)


def _faults(layout: Layout, run: str, record: RunRecord) -> list[Fault]:
    faults = []
    for table, names in record.files.items():
        for name in names:
            path = layout.partition(table, run) / name
            try:
                parquet.verify(path)
            except (OSError, ValueError, pa.ArrowException):
                fault = "damaged" if path.exists() else "missing"
                faults.append(Fault(run, str(path.relative_to(layout.root)), fault))
    return faults
