"""A store in a folder, which the nodes of a cluster may share.

Locks only make the writers of a node take turns. Nothing that is stored depends on them, since some file systems
keep a lock within its node.
"""

import glob
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from profdb.model.errors import StoreError
from profdb.store import layout, locks, owners
from profdb.store.notes import read_notes

_BID_PREFIX = f".{layout.MANIFEST}."
# The mark of a reader that was killed on another node keeps replaced files for this long.
_READER_SECONDS = 3600
_MOVE_ATTEMPTS = 10


class Folder:
    sees_processes = True

    def __init__(self, root: Path) -> None:
        if root.is_file():
            raise StoreError(
                f"The store {root} is a file, and a store is a folder. If it is an archive, unpack it."
            )
        self.location = os.fspath(root)
        self._root = root
        self._private = root / layout.PRIVATE
        self._writers_lock = self._private / "writers.lock"
        self._readers_lock = self._private / "readers.lock"
        # One mark for each reader, and one folder for each writer. Their names say whose they are.
        self._readers = self._private / "readers"
        self._staging = self._private / "staging"

    def read(self, key: str) -> bytes | None:
        try:
            return (self._root / key).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, key: str, content: bytes) -> None:
        path = self._root / key
        path.parent.mkdir(exist_ok=True)
        with self._draft(content) as draft:
            draft.replace(path)

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self._root / key).unlink(missing_ok=True)
            if layout.is_data_key(key):
                with suppress(OSError):
                    (self._root / key).parent.rmdir()

    def sizes(self, pattern: str) -> dict[str, int]:
        found = {}
        # Unlike `Path.glob`, it passes over a folder that goes meanwhile.
        for key in glob.glob(pattern, root_dir=self._root, include_hidden=True):  # noqa: PTH207
            with suppress(FileNotFoundError):
                found[key] = (self._root / key).stat().st_size
        return found

    def put(self, staged: Mapping[str, Path]) -> None:
        for key, path in staged.items():
            _move(path, self._root / key)
        partitions = {(self._root / key).parent for key in staged}
        for folder in partitions | {partition.parent for partition in partitions}:
            sync(folder)

    def fetch(self, keys: Iterable[str]) -> Path:
        return self._root

    def is_remote(self, key: str) -> bool:
        return False

    def forget(self, keys: Iterable[str]) -> None:
        pass

    def read_manifest(self) -> tuple[bytes | None, object]:
        content = self.read(layout.MANIFEST)
        return content, content

    def swap_manifest(self, content: bytes, revision: object) -> bool:
        """A writer lays its bid beside the manifest, deletes all other bids, checks the manifest, and renames.

        Of two writers, the later to list the folder finds the other's bid and deletes it, so that its rename
        fails, or else finds the manifest changed. So no writer waits for another, and a dead one blocks none.
        """
        bid = self._root / f"{_BID_PREFIX}{uuid.uuid4().hex}"
        with self._draft(content) as draft:
            draft.rename(bid)
        try:
            for path in self._root.iterdir():
                if path.name.startswith(_BID_PREFIX) and path != bid:
                    path.unlink(missing_ok=True)
            if self.read(layout.MANIFEST) != revision:
                return False
            bid.replace(self._root / layout.MANIFEST)
        except FileNotFoundError:
            return False
        finally:
            bid.unlink(missing_ok=True)
        sync(self._root)
        return True

    @contextmanager
    def staging(self) -> Iterator[Path]:
        self._refuse_foreign_folder()
        folder = self._staging / owners.new_name()
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def clear_staging(self) -> list[int]:
        sizes: list[int] = []
        for path in filter(owners.is_abandoned, self._staging.glob("*")):
            # Another node may be clearing it too.
            with suppress(FileNotFoundError):
                sizes += [file.stat().st_size for file in path.glob("*.parquet")]
                shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()
        return sizes

    @contextmanager
    def reading(self) -> Iterator[None]:
        """The lock shows a reader that may not write, and the mark one whose lock stays within its node."""
        mark = self._readers / owners.new_name()
        with locks.shared(self._readers_lock):
            with suppress(OSError):
                mark.touch()
            try:
                yield
            finally:
                with suppress(OSError):
                    mark.unlink()

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._refuse_foreign_folder()
        self._private.mkdir(parents=True, exist_ok=True)
        with locks.exclusive(self._writers_lock):
            # Archives often leave out empty files.
            self._readers_lock.open("a").close()
            # On a full disk, a removal must still go ahead.
            with suppress(OSError):
                self._readers.mkdir(exist_ok=True)
            yield

    def is_being_read(self) -> bool:
        for mark in self._readers.glob("*"):
            if not owners.is_abandoned(mark, _READER_SECONDS):
                return True
            mark.unlink(missing_ok=True)
        return not locks.is_free(self._readers_lock)

    def is_being_written(self) -> bool:
        return not locks.is_free(self._writers_lock)

    def idle_notes(self) -> list[str]:
        return [
            key
            for key, note in read_notes(self, self.sizes(layout.NOTE_FILES))
            if not note.manifests or owners.is_abandoned(self._root / key)
        ]

    @contextmanager
    def _draft(self, content: bytes) -> Iterator[Path]:
        self._staging.mkdir(exist_ok=True)
        draft = self._staging / owners.new_name()
        try:
            draft.write_bytes(content)
            sync(draft)
            yield draft
        finally:
            draft.unlink(missing_ok=True)

    def _refuse_foreign_folder(self) -> None:
        if not self._root.exists():
            return
        names = {path.name for path in self._root.iterdir() if not path.name.startswith(".")}
        if layout.is_foreign(names) and not any(self._root.glob(f"{layout.RECORD_TABLE}/run=*")):
            raise StoreError(
                f"{self._root} is not a profdb store, and it holds other files. "
                "Give a new or empty folder as the store."
            )


def _move(path: Path, target: Path) -> None:
    """Another node's clean-up may remove the target's folder while it is still empty."""
    for attempts_left in reversed(range(_MOVE_ATTEMPTS)):
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)
            return
        except (FileNotFoundError, FileExistsError):
            if not attempts_left:
                raise


def sync(path: Path) -> None:
    """Force a file, or a folder's entries, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
