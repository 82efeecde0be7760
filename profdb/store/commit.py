"""Changing a store. Files are written and synced in staging; swapping the manifest commits them."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from profdb.model.errors import StoreError
from profdb.store import locks, manifest
from profdb.store.layout import Layout, replace_file, sync
from profdb.store.manifest import Manifest, RunRecord
from profdb.store.sweep import STAGING_LOCK, Backup, sweep


class Transaction:
    """Changes to runs, made while the writers' lock is held."""

    def __init__(self, current: Manifest) -> None:
        self.manifest = current
        self.changed: dict[str, Path | None] = {}

    def put(self, run: str, record: RunRecord, staged_in: Path | None = None) -> None:
        """Set a run's record. `staged_in` holds its files, if they are new."""
        self.manifest[run] = record
        self.changed[run] = staged_in

    def remove(self, run: str) -> None:
        del self.manifest[run]
        self.changed[run] = None


@contextmanager
def transaction(layout: Layout) -> Iterator[Transaction]:
    with writing(layout):
        changes = Transaction(manifest.load(layout))
        yield changes
        if changes.changed:
            _commit(layout, changes)
        # The commit stands even if tidying fails; its note stays for the next command.
        with suppress(OSError):
            sweep(layout, changes.manifest)


@contextmanager
def staging_folder(layout: Layout) -> Iterator[Path]:
    """A folder for new files, which clean-up leaves alone while this process lives."""
    folder = layout.staging / uuid.uuid4().hex
    with ExitStack() as stack:
        with writing(layout):
            folder.mkdir()
            stack.enter_context(locks.exclusive(folder / STAGING_LOCK))
            stack.callback(_discard, layout, folder)
        yield folder


@contextmanager
def writing(layout: Layout) -> Iterator[None]:
    """Hold the writers' lock, creating the store if need be."""
    try:
        _refuse_foreign_folder(layout)
        layout.private.mkdir(parents=True, exist_ok=True)
        with locks.exclusive(layout.writers_lock):
            if not layout.manifest.exists() and not layout.records.exists():
                manifest.save(layout, Manifest())
            # Archives often leave out empty folders and files.
            for folder in (layout.staging, layout.unswept, layout.records):
                folder.mkdir(exist_ok=True)
            layout.readers_lock.open("a").close()
            yield
    except OSError as error:
        raise cannot_write(layout, error) from error


def cannot_write(layout: Layout, error: OSError) -> StoreError:
    cause = os.strerror(error.errno) if error.errno else str(error)
    return StoreError(f"Cannot write to the store {layout.root}: {cause}. The stored runs are unharmed.")


def _discard(layout: Layout, folder: Path) -> None:
    with suppress(OSError), locks.exclusive(layout.writers_lock):
        shutil.rmtree(folder)


def _refuse_foreign_folder(layout: Layout) -> None:
    if not layout.root.exists():
        return
    names = {path.name for path in layout.root.iterdir() if not path.name.startswith(".")} - {
        "lost+found",
        layout.peaks.name,
    }
    if names and names.isdisjoint({layout.manifest.name, layout.private.name}):
        raise StoreError(
            f"{layout.root} is not a profdb store, and it holds other files. "
            "Give a new or empty folder as the store."
        )


def _commit(layout: Layout, changes: Transaction) -> None:
    # The note goes first, so that whatever a crash leaves behind is found again.
    replace_file(layout.unswept / f"{uuid.uuid4().hex}.json", msgspec.json.encode(list(changes.changed)))
    table_folders = set()
    for run, staged_in in changes.changed.items():
        if staged_in is None:
            continue
        for table, names in changes.manifest[run].files.items():
            partition = layout.partition(table, run)
            partition.mkdir(parents=True, exist_ok=True)
            for name in names:
                (staged_in / name).rename(partition / name)
            sync(partition)
            table_folders.add(partition.parent)
    for folder in table_folders:
        sync(folder)
    manifest.save(layout, changes.manifest)
    with suppress(OSError):
        for run in changes.changed:
            Backup.refresh(layout, changes.manifest, run)
