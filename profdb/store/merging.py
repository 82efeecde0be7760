"""Copying runs from one store to another."""

import posixpath
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from profdb.store import layout, parquet
from profdb.store.folder import sync
from profdb.store.manifest import Manifest, RunRecord, lone_entry
from profdb.store.store import Store

# Each commit rewrites the manifest, and what waits for one takes room in staging.
_RUNS_PER_COMMIT = 50


class Merged(NamedTuple):
    run: str
    status: Literal["stored", "replaced", "unchanged", "refused"]
    detail: str = ""


def merge(
    store: Store, other: Store, theirs: Manifest, names: Mapping[str, str], replace: bool
) -> Iterator[Merged]:
    """`theirs` is a snapshot of the other store, and `names` gives each of its chosen runs a name here."""
    with store.snapshot() as ours:
        verdicts = {run: _verdict(ours, name, theirs[run], replace) for run, name in names.items()}
    yield from filter(None, verdicts.values())
    wanted = [run for run, verdict in verdicts.items() if verdict is None]
    for first in range(0, len(wanted), _RUNS_PER_COMMIT):
        batch = {run: names[run] for run in wanted[first : first + _RUNS_PER_COMMIT]}
        yield from _merge_batch(store, other, theirs, batch, replace)


def _merge_batch(
    store: Store, other: Store, theirs: Manifest, names: Mapping[str, str], replace: bool
) -> list[Merged]:
    copies, damaged = {}, []

    def enter(manifest: Manifest, run: str, record: RunRecord) -> Merged:
        # Another writer may have come first.
        if verdict := _verdict(manifest, names[run], record, replace):
            return verdict
        merged = Merged(names[run], "replaced" if names[run] in manifest else "stored")
        # Starting from the entry itself keeps the fields that this profdb does not know.
        manifest.set_entry(names[run], theirs.entries[run])
        manifest[names[run]] = record
        return merged

    with store.staging() as staging:
        for run, name in names.items():
            if record := _copied(other, run, theirs[run], name, staging):
                copies[run] = record
            else:
                reason = f"Its files in {other.location} are missing or damaged. `profdb vacuum` lists them."
                damaged.append(Merged(name, "refused", reason))
        return damaged + store.commit(lambda ours: [enter(ours, *each) for each in copies.items()], staging)


def _verdict(ours: Manifest, name: str, record: RunRecord, replace: bool) -> Merged | None:
    """None if the run is to be copied."""
    if name not in ours or replace:
        return None
    digests = [sorted(each.sha256 or "" for each in its.origin.sources) for its in (ours[name], record)]
    if digests[0] == digests[1] and any(digests[0]):
        return Merged(name, "unchanged")
    return Merged(name, "refused", "A different run has that name here. Add --prefix TEXT, or --replace.")


def _copied(other: Store, run: str, record: RunRecord, name: str, staging: Path) -> RunRecord | None:
    """The files get new names, since a name is never used twice."""
    keys = layout.data_keys(run, record.files)
    root = other.fetched(keys)
    try:
        for key in keys:
            if not layout.is_data_key(key):
                return None
            parquet.verify(root / key)
    except parquet.UNREADABLE:
        return None
    files = {table: [layout.new_file_name() for _ in its] for table, its in record.files.items()}
    copy = msgspec.structs.replace(record, files=files)
    for key, new in zip(keys, map(posixpath.basename, layout.data_keys(name, files)), strict=True):
        if key.startswith(f"{layout.RECORD_TABLE}/"):
            parquet.write(staging, parquet.read(root / key), new, lone_entry(name, copy))
        else:
            sync(Path(shutil.copyfile(root / key, staging / new)))
    return copy
