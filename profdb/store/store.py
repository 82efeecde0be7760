"""Reading one state of a store, and committing the next. Swapping the manifest is the commit."""

import errno
import os
import posixpath
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from profdb.model.errors import StoreError
from profdb.store import layout, sweep
from profdb.store.backend import Backend
from profdb.store.folder import Folder
from profdb.store.manifest import LostManifestError, Manifest

T = TypeVar("T")


class State(NamedTuple):
    manifest: Manifest
    # As it is stored; empty where there is no store yet.
    content: bytes
    revision: object


@dataclass
class _Attempts:
    """Of one commit. They share a note, since one that lost may have placed files which the last does not want."""

    staging: Path | None
    note_key: str = field(default_factory=lambda: f"{layout.NOTES}/{uuid.uuid4().hex}.json")
    noted: dict[str, set[str]] = field(default_factory=dict)
    placed: set[str] = field(default_factory=set)


def place_of(location: str | os.PathLike[str]) -> Path | str:
    """A bucket's URL, or else a whole path. `Path("s3://a/b")` has lost a slash, and means the bucket too."""
    text = os.fspath(location)
    if url := re.fullmatch(r"(s3a?|gc?s):/+([^/].*?)/*", text):
        return f"{url[1]}://{url[2]}"
    if re.match(r"[a-z][a-z0-9+]+://", text):
        raise StoreError(f"{text} cannot be a store. Give a folder, s3://BUCKET/PATH or gs://BUCKET/PATH.")
    return Path(text).expanduser().resolve()


class Store:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.location = backend.location

    @classmethod
    def at(cls, place: Path | str) -> "Store":
        """A string is a bucket's URL."""
        if isinstance(place, Path):
            return cls(Folder(place))
        from profdb.store.bucket import Bucket

        return cls(Bucket(place))

    @contextmanager
    def snapshot(self) -> Iterator[Manifest]:
        """The current manifest. No file that it names is deleted inside the block."""
        with ExitStack() as stack:
            with self._failing_to_read():
                stack.enter_context(self.backend.reading())
                current = self.state().manifest
            yield current
        # Writers leave replaced files to the last reader. A read-only store keeps them.
        with suppress(OSError, StoreError):
            if self.backend.idle_notes() and not self.backend.is_being_written():
                with self.backend.writing():
                    self._tidy(*self.state()[:2])

    def fetched(self, keys: Iterable[str]) -> Path:
        """A local folder that has these files below it."""
        with self._failing_to_read():
            return self.backend.fetch(keys)

    def peaks_file(self) -> Path:
        """The user's own peaks. The file need not exist."""
        return self.fetched([layout.PEAKS]) / layout.PEAKS

    def query_files(self) -> dict[str, Path]:
        """A team's own reports, by name."""
        with self._failing_to_read():
            keys = sorted(filter(layout.is_users_key, self.backend.sizes(f"{layout.QUERIES}/*.sql")))
        root = self.fetched(keys)
        return {Path(key).stem: root / key for key in keys}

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
            attempts = _Attempts(staging)
            while True:
                state = self.state()
                self._tidy(state.manifest, state.content)
                result = change(state.manifest)
                if state.content and not state.manifest.changed:
                    if attempts.noted:
                        self._tidy(state.manifest, state.content, attempts.note_key)
                    return result
                if self._save(state, attempts):
                    return result

    def state(self) -> State:
        content, revision = self.backend.read_manifest()
        if content is None and self.backend.sizes(layout.RECORD_FILES):
            # The first writer may have come in between.
            content, revision = self.backend.read_manifest()
            if content is None:
                raise LostManifestError(f"{self.location} has runs' files, but no manifest")
        manifest = Manifest() if content is None else Manifest.decode(content, self.location)
        return State(manifest, content or b"", revision)

    def exists(self) -> bool:
        with self._failing_to_read():
            return bool(self.backend.sizes(layout.MANIFEST) or self.backend.sizes(layout.RECORD_FILES))

    def require_existing(self) -> None:
        if not (self.exists() or self.backend.sizes(layout.DATA_FILES)):
            raise StoreError(f"There is no store at {self.location}. `profdb ingest PATH` creates one.")

    def _save(self, state: State, attempts: _Attempts) -> bool:
        manifest, content = state.manifest, state.manifest.encode()
        before = {run: set(layout.data_keys(run, files)) for run, files in manifest.changed.items()}
        after = {run: set(layout.data_keys(run, manifest.files(run))) for run in before}
        added = {key for run in before for key in after[run] - before[run]}
        dropped = [key for run in before for key in before[run] - after[run] if layout.is_data_key(key)]
        for run in before:
            attempts.noted.setdefault(run, set()).update(before[run] ^ after[run])
        staging, placed, note_key = attempts.staging, attempts.placed, attempts.note_key
        note = sweep.Note(
            {run: sorted(keys) for run, keys in attempts.noted.items()},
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
            self._tidy(manifest, content, note_key if note.files else None)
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

    def _tidy(self, manifest: Manifest, content: bytes, own_note: str | None = None) -> None:
        # A commit stands even if tidying fails; its note stays for the next command.
        with suppress(OSError):
            self.backend.clear_staging()
            sweep.sweep(self.backend, manifest, content, own_note)

    @contextmanager
    def _failing_to_read(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"Cannot read the store {self.location}: {_cause(error)}.") from error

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
    # Arrow wraps the system's words in its own. A cloud client's error has the server's as its cause.
    if error.errno and not error.__cause__:
        return os.strerror(error.errno)
    return (error.strerror or str(error)).rstrip(".")
