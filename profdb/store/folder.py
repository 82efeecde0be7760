"""A store in a local folder, where file locks order the writers and show the readers."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from profdb.model.errors import StoreError
from profdb.store import layout, locks

_STAGING_LOCK = "lock"


class Folder:
    has_locks = True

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
        # One folder per live writer.
        self._staging = self._private / "staging"

    def read(self, key: str) -> bytes | None:
        try:
            return (self._root / key).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, key: str, content: bytes) -> None:
        path = self._root / key
        path.parent.mkdir(exist_ok=True)
        draft = path.with_name(f".{path.name}.new")
        try:
            draft.write_bytes(content)
            sync(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self._root / key).unlink(missing_ok=True)
            if layout.is_data_key(key):
                with suppress(OSError):
                    (self._root / key).parent.rmdir()

    def sizes(self, pattern: str) -> dict[str, int]:
        found = {}
        for path in self._root.glob(pattern):
            with suppress(FileNotFoundError):
                found[path.relative_to(self._root).as_posix()] = path.stat().st_size
        return found

    def put(self, staged: Mapping[str, Path]) -> None:
        partitions = {(self._root / key).parent for key in staged}
        for partition in partitions:
            partition.mkdir(parents=True, exist_ok=True)
        for key, path in staged.items():
            path.rename(self._root / key)
        for folder in partitions | {partition.parent for partition in partitions}:
            sync(folder)

    def fetch(self, keys: Iterable[str]) -> Path:
        return self._root

    def is_remote(self, key: str) -> bool:
        return False

    def forget(self, keys: Iterable[str]) -> None:
        pass

    def read_manifest(self) -> tuple[bytes | None, object]:
        return self.read(layout.MANIFEST), None

    def swap_manifest(self, content: bytes, revision: object) -> bool:
        # Under the writers' lock, the manifest cannot have moved on.
        self.write(layout.MANIFEST, content)
        sync(self._root)
        return True

    @contextmanager
    def staging(self) -> Iterator[Path]:
        folder = self._staging / uuid.uuid4().hex
        with ExitStack() as stack:
            with self.writing():
                folder.mkdir(parents=True)
                stack.enter_context(locks.exclusive(folder / _STAGING_LOCK))
                stack.callback(self._discard, folder)
            yield folder

    def clear_staging(self) -> list[int]:
        sizes = []
        for folder in self._staging.glob("*/"):
            if locks.is_free(folder / _STAGING_LOCK):
                sizes += [path.stat().st_size for path in folder.glob("*.parquet")]
                shutil.rmtree(folder, ignore_errors=True)
        return sizes

    def reading(self) -> AbstractContextManager[None]:
        return locks.shared(self._readers_lock)

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._refuse_foreign_folder()
        self._private.mkdir(parents=True, exist_ok=True)
        with locks.exclusive(self._writers_lock):
            # Archives often leave out empty files.
            self._readers_lock.open("a").close()
            yield

    def is_being_read(self) -> bool:
        return not locks.is_free(self._readers_lock)

    def is_being_written(self) -> bool:
        return not locks.is_free(self._writers_lock)

    def idle_notes(self) -> list[str]:
        return list(self.sizes(layout.NOTE_FILES))

    def _discard(self, folder: Path) -> None:
        with suppress(OSError), locks.exclusive(self._writers_lock):
            shutil.rmtree(folder)

    def _refuse_foreign_folder(self) -> None:
        if not self._root.exists():
            return
        names = {path.name for path in self._root.iterdir() if not path.name.startswith(".")}
        if layout.is_foreign(names) and not any(self._root.glob(f"{layout.RECORD_TABLE}/run=*")):
            raise StoreError(
                f"{self._root} is not a profdb store, and it holds other files. "
                "Give a new or empty folder as the store."
            )


def sync(path: Path) -> None:
    """Force a file, or a folder's entries, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
