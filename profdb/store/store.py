"""Reading one state of a store, and committing the next. Swapping the manifest is the commit."""

import errno
import os
import posixpath
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from profdb.model.errors import StoreError
from profdb.store import layout, sweep
from profdb.store.backend import Backend
from profdb.store.folder import Folder
from profdb.store.manifest import LostManifestError, Manifest, RunRecord

T = TypeVar("T")


class State(NamedTuple):
    manifest: Manifest
    # As it is stored; empty where there is no store yet.
    content: bytes
    revision: object


class Store:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.location = backend.location

    @classmethod
    def at(cls, path: Path) -> "Store":
        return cls(Folder(path))

    @contextmanager
    def snapshot(self) -> Iterator[Manifest]:
        """The current manifest. No file that it names is deleted inside the block."""
        with ExitStack() as stack:
            try:
                stack.enter_context(self.backend.reading())
                current = self.state().manifest
            except OSError as error:
                raise StoreError(f"Cannot read the store {self.location}: {_cause(error)}.") from error
            yield current
        # Writers leave replaced files to the last reader. A read-only store keeps them.
        with suppress(OSError, StoreError):
            if self.backend.idle_notes() and not self.backend.is_being_written():
                with self.backend.writing():
                    self._tidy(*self.state()[:2])

    def fetch(self, table: str, records: Mapping[str, RunRecord]) -> tuple[Path, list[str]]:
        """A local folder, and the paths below it of these runs' files of a table."""
        keys = [
            key
            for run, record in records.items()
            if table in record.files
            for key in layout.data_keys(run, {table: record.files[table]})
        ]
        return self.backend.fetch(keys), keys

    def peaks_file(self) -> Path:
        """The user's own peaks. The file need not exist."""
        return self.backend.fetch([layout.PEAKS]) / layout.PEAKS

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A local folder for the files of later commits. An OSError in the block counts as the store's."""
        with self._failing_to_write(), self.backend.staging() as folder:
            # The manifest comes before any data, so that a store without one is known to have lost it.
            self.commit(lambda manifest: None)
            yield folder

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._failing_to_write(), self.backend.writing():
            yield

    def commit(self, change: Callable[[Manifest], T], staging: Path | None = None) -> T:
        """Apply `change` to the current manifest, and return its result. New files lie in `staging`.

        Where another writer comes first, `change` is called again with that writer's manifest.
        So it must alter nothing but its argument.
        """
        with self.writing():
            placed: set[str] = set()
            while True:
                state = self.state()
                self._tidy(state.manifest, state.content)
                result = change(state.manifest)
                if (state.content and not state.manifest.changed) or self._save(state, staging, placed):
                    break
            # An attempt that lost may have placed files which the last one did not want.
            manifest = state.manifest
            wanted = (layout.data_keys(run, manifest.files(run)) for run in manifest.changed)
            self.backend.delete(placed.difference(*wanted))
            return result

    def state(self) -> State:
        content, revision = self.backend.read_manifest()
        if content is None and self.backend.sizes(f"{layout.RECORD_TABLE}/run=*/*.parquet"):
            # The first writer may have come in between.
            content, revision = self.backend.read_manifest()
            if content is None:
                raise LostManifestError(f"{self.location} has runs' files, but no manifest")
        manifest = Manifest() if content is None else Manifest.decode(content, self.location)
        return State(manifest, content or b"", revision)

    def require_existing(self) -> None:
        if not (self.backend.sizes(layout.MANIFEST) or self.backend.sizes(layout.DATA_FILES)):
            raise StoreError(f"There is no store at {self.location}. `profdb ingest PATH` creates one.")

    def _save(self, state: State, staging: Path | None, placed: set[str]) -> bool:
        manifest, content = state.manifest, state.manifest.encode()
        before = {run: set(layout.data_keys(run, files)) for run, files in manifest.changed.items()}
        after = {run: set(layout.data_keys(run, manifest.files(run))) for run in before}
        added = {key for run in before for key in after[run] - before[run]}
        dropped = [key for run in before for key in before[run] - after[run] if layout.is_data_key(key)]
        note_key = f"{layout.NOTES}/{uuid.uuid4().hex}.json"
        note = sweep.Note(
            {run: sorted(before[run] ^ after[run]) for run in before},
            [sweep.digest(state.content), sweep.digest(content)],
        )

        def swap() -> bool:
            # The note goes first, so that whatever a crash leaves behind is found again.
            if note.files:
                self.backend.write(note_key, msgspec.json.encode(note))
            if staging:
                self.backend.put({key: staging / posixpath.basename(key) for key in added - placed})
                placed.update(added)
            return self.backend.swap_manifest(content, state.revision)

        try:
            is_saved = swap()
        except OSError as error:
            if added or not dropped or not _is_full(error):
                raise
            is_saved = self._swap_on_full_disk(swap, manifest, content, dropped)
        if is_saved:
            self._tidy(manifest, content)
        else:
            self.backend.delete([note_key])
        return is_saved

    def _swap_on_full_disk(
        self, swap: Callable[[], bool], manifest: Manifest, content: bytes, dropped: list[str]
    ) -> bool:
        """A removal is how a user makes room, so it borrows the room that its own manifest needs."""
        self.backend.delete(self.backend.sizes(f"{layout.COPIES}/*.json"))
        try:
            is_saved = swap()
        except OSError as error:
            if not _is_full(error):
                raise
            self.backend.delete(dropped)
            try:
                is_saved = swap()
            except OSError as error:
                raise StoreError(
                    f"The files were deleted, but the store {self.location} still has no room for its "
                    "manifest. Free more space, and run this command again."
                ) from error
        if is_saved:
            self._tidy(manifest, content)
            with suppress(OSError):
                sweep.refresh_copies(self.backend, manifest, manifest)
        return is_saved

    def _tidy(self, manifest: Manifest, content: bytes) -> None:
        # A commit stands even if tidying fails; its note stays for the next command.
        with suppress(OSError):
            self.backend.clear_staging()
            sweep.sweep(self.backend, manifest, content)

    @contextmanager
    def _failing_to_write(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"Cannot write to the store {self.location}: {_cause(error)}. The stored runs are unharmed."
            ) from error


def _is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def _cause(error: OSError) -> str:
    # Arrow wraps the system's words in its own.
    return os.strerror(error.errno) if error.errno else str(error)
