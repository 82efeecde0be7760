"""Bringing back the runs that the manifest has lost, from the copies of their entries and their own files."""

import itertools
import posixpath
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from profdb.model.schema import TIMELINE_TABLES
from profdb.model.text import count, listed
from profdb.store import layout, migration, parquet
from profdb.store.backend import Backend
from profdb.store.folder import sync
from profdb.store.manifest import (
    FORMAT_VERSION,
    UNDECODABLE,
    Entry,
    LostManifestError,
    Manifest,
    RunRecord,
    require_known_version,
)
from profdb.store.notes import read_notes
from profdb.store.state import State, digest
from profdb.store.store import Store

# Works out the record of a run from its files, by table.
Describe = Callable[[dict[str, list[Path]]], RunRecord]

_ENTRY_START = re.compile(rb'[{,]("(?:[^"\\]|\\.)*"):(?=\{"summary":\{)')


def rebuild(store: Store, describe: Describe) -> list[str]:
    """Returns what to tell the user. Nothing is deleted."""
    backend = store.backend
    with store.writing():
        while True:
            content, revision = backend.read_manifest()
            manifest, is_sound = _salvaged(content or b"", backend)
            if content and not is_sound:
                backend.write(f"{layout.PRIVATE}/damaged-manifest-{digest(content)[:8]}", content)
            search = _Search(backend, manifest, describe)
            restored, clashing = _enter(manifest, search.entries())
            if is_sound and not (restored or clashing):
                break
            # The swap also shows that the files found are not those of another writer's commit.
            if backend.swap_manifest(State(manifest, content or b"", revision).next_content(), revision):
                break
    renamed = {_restore_renamed(store, entry): entry.run for entry in clashing}
    names = [*(restored if is_sound else manifest), *renamed]
    notes = [f"Restored {listed(names, 'run')}." if names or not is_sound else "The manifest is sound."]
    notes += [f"{new} is a second run that was stored as {old}." for new, old in renamed.items()]
    if search.from_footers:
        notes.append(
            f"Tags and dates set after the ingest are lost for {listed(search.from_footers, 'run')}."
        )
    if search.described:
        notes.append(
            f"The files of {count(len(search.described), 'run')} do not say when they ran, or what tags they "
            "had. Ingest them again, or use `profdb tag`."
        )
    return notes + search.doubts


def _enter(manifest: Manifest, entries: Iterable[Entry]) -> tuple[list[str], list[Entry]]:
    """Returns the runs that were entered, and the entries whose names are taken."""
    restored, clashing = [], []
    for entry in entries:
        if entry.run in manifest:
            clashing.append(entry)
        else:
            manifest.set_entry(entry.run, entry.record)
            restored.append(entry.run)
    return restored, clashing


def unlisted_files(backend: Backend, manifest: Manifest) -> dict[str, list[str]]:
    """By run's folder, the files that no run lists, and that no commit is adding or known to have dropped."""
    # Listed first, since a writer's note comes before its files.
    present = sorted(backend.sizes(layout.DATA_FILES))
    known = [key for run in manifest for key in layout.data_keys(run, manifest.files(run))]
    idle = backend.idle_notes()
    for key, note in read_notes(backend, backend.sizes(layout.NOTE_FILES)):
        # Whether a dead writer's commit was made is not known.
        if not (note.manifests and key in idle):
            known += itertools.chain(*note.files.values())
    # Where the file system ignores case, runs `a` and `A` share a folder.
    folded = {key.lower() for key in known}
    by_run = defaultdict(list)
    for key in present:
        if key.lower() not in folded and layout.is_data_key(key) and "/." not in key:
            by_run[layout.run_of(key)].append(key)
    return by_run


class _Search:
    """Finds entries for the unlisted files, the most trustworthy first. Each file goes to one run."""

    def __init__(self, backend: Backend, manifest: Manifest, describe: Describe) -> None:
        self._backend, self._describe = backend, describe
        self._by_run = unlisted_files(backend, manifest)
        self._free = set(itertools.chain(*self._by_run.values()))
        self.from_footers: list[str] = []
        self.described: list[str] = []
        self.doubts: list[str] = []

    def entries(self) -> Iterator[Entry]:
        copies = map(self._backend.read, sorted(self._backend.sizes(layout.COPY_FILES)))
        yield from map(self._migrated, filter(self._takes_files, self._decoded(copies)))
        footers = self._decoded(map(self._footer, _record_files(self._free)))
        for entry in sorted(footers, key=lambda entry: _record(entry).summary.ingested_at, reverse=True):
            if self._takes_files(entry := self._without_dropped_timeline(entry)):
                self.from_footers.append(entry.run)
                yield self._migrated(entry)
        for run, keys in self._by_run.items():
            if keys := [key for key in keys if key in self._free]:
                yield from self._from_tables(run, keys)

    def _decoded(self, contents: Iterable[bytes | None]) -> Iterator[Entry]:
        for content in contents:
            with suppress(*UNDECODABLE):
                entry = msgspec.json.decode(content or b"", type=Entry)
                require_known_version(entry.format_version, self._backend.location)
                _record(entry)
                yield entry

    def _migrated(self, entry: Entry) -> Entry:
        if entry.format_version == FORMAT_VERSION:
            return entry
        return _entry(entry.run, migration.migrated(self._backend, entry.run, _record(entry)))

    def _footer(self, key: str) -> bytes | None:
        with suppress(*parquet.UNREADABLE):
            return parquet.footer_entry(self._backend.fetch([key]) / key)
        return None

    def _takes_files(self, entry: Entry) -> bool:
        files = _record(entry).files
        if self._free.isdisjoint(_record_files(layout.data_keys(entry.run, files))):
            return False
        self._free.difference_update(layout.data_keys(entry.run, files))
        return True

    def _without_dropped_timeline(self, entry: Entry) -> Entry:
        record = _record(entry)
        files = {
            table: names
            for table, names in record.files.items()
            if table not in TIMELINE_TABLES or self._free & set(layout.data_keys(entry.run, {table: names}))
        }
        return _entry(entry.run, replace(record, files=files), entry.format_version)

    def _from_tables(self, run: str, keys: list[str]) -> Iterator[Entry]:
        if (ingests := len(_record_files(keys))) != 1:
            cause = (
                f"come from {ingests} ingests, and do not say which is whose"
                if ingests
                else "are no whole run"
            )
            self.doubts.append(f"The unlisted files of {run} {cause}.")
            return
        root, paths = self._backend.fetch(keys), defaultdict(list)
        for key in keys:
            paths[key.partition("/")[0]].append(root / key)
        try:
            record = self._describe(paths)
        except parquet.UNREADABLE:
            self.doubts.append(f"Some of the unlisted files of {run} are damaged.")
            return
        self.described.append(run)
        yield _entry(run, record)


def _record_files(keys: Iterable[str]) -> list[str]:
    return sorted(key for key in keys if key.startswith(f"{layout.RECORD_TABLE}/"))


def _record(entry: Entry) -> RunRecord:
    return msgspec.json.decode(entry.record, type=RunRecord)


def _entry(run: str, record: RunRecord, version: int = FORMAT_VERSION) -> Entry:
    return Entry(version, run, msgspec.Raw(msgspec.json.encode(record)))


def _salvaged(content: bytes, backend: Backend) -> tuple[Manifest, bool]:
    """The entries that are still whole, and whether all are."""
    try:
        manifest, is_sound = Manifest.decode(content, backend.location), True
    except LostManifestError:
        # Its format is not known, and migrating twice does no harm.
        manifest, is_sound = Manifest(version=1), False
        pieces = _ENTRY_START.split(content)[1:]
        for name, entry in zip(pieces[::2], pieces[1::2], strict=True):
            with suppress(*UNDECODABLE):
                manifest.entries[msgspec.json.decode(name, type=str)] = msgspec.Raw(entry)
    for run in list(manifest):
        try:
            manifest.as_stored(run)
        except LostManifestError:
            del manifest.entries[run]
            is_sound = False
    if manifest.is_old:
        migration.migrate_on_reading(backend, manifest)
        manifest.upgrade()
    return manifest, is_sound


def _restore_renamed(store: Store, entry: Entry) -> str:
    """A run's name is in its files' keys, so under another name it needs other files."""
    record = _record(entry)
    keys = layout.data_keys(entry.run, record.files)
    root = store.backend.fetch(keys)
    files: dict[str, list[str]] = defaultdict(list)

    def add(manifest: Manifest) -> str:
        names = (f"recovered{number if number > 1 else ''}-{entry.run}" for number in itertools.count(1))
        name = next(name for name in names if name not in manifest)
        manifest[name] = replace(record, files=dict(files))
        return name

    keys = [key for key in keys if layout.is_data_key(key) and (root / key).exists()]
    with store.staging() as staging:
        for key in keys:
            sync(Path(shutil.copyfile(root / key, staging / posixpath.basename(key))))
            files[key.partition("/")[0]].append(posixpath.basename(key))
        name = store.commit(add, staging)
    with store.writing():
        store.backend.delete(keys)
    return name
