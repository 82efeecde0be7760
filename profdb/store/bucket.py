"""A store in a bucket. There are no locks: a commit is a conditional write, and clean-up goes by age."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from profdb.model.errors import StoreError
from profdb.store import layout
from profdb.store.backend import GRACE_SECONDS
from profdb.store.cache import Cache
from profdb.store.clouds import connected, revised_object

_PROBE = f"{layout.PRIVATE}/probe"
_AT_ONCE = 32


class Bucket:
    sees_processes = False

    def __init__(self, url: str) -> None:
        self.location = url
        self._cache = Cache(url)
        self._is_checked = False

    def read(self, key: str) -> bytes | None:
        with connected(self.location) as (filesystem, root):
            return revised_object(filesystem, f"{root}/{key}").read()[0]

    def write(self, key: str, content: bytes) -> None:
        with connected(self.location) as (filesystem, root):
            filesystem.pipe_file(f"{root}/{key}", content)

    def delete(self, keys: Iterable[str]) -> None:
        keys = list(keys)

        def delete(filesystem: Any, path: str, key: str) -> None:
            with suppress(FileNotFoundError):
                filesystem.rm_file(path)

        self._for_each(keys, delete)
        self.forget(keys)

    def sizes(self, pattern: str) -> dict[str, int]:
        return {key: details["size"] for key, details in self._listing(pattern).items()}

    def put(self, staged: Mapping[str, Path]) -> None:
        self._for_each(staged, lambda filesystem, path, key: filesystem.put_file(str(staged[key]), path))
        for key, path in staged.items():
            self._cache.keep(key, path)

    def fetch(self, keys: Iterable[str]) -> Path:
        """The user's own files can change, so they come anew each time."""
        if wanted := [key for key in keys if layout.is_users_key(key) or self.is_remote(key)]:
            with self._cache.arriving(wanted) as drafts:

                def download(filesystem: Any, path: str, key: str) -> None:
                    try:
                        filesystem.get_file(path, str(drafts[key]))
                    except FileNotFoundError:
                        drafts[key].unlink(missing_ok=True)

                self._for_each(drafts, download)
        return self._cache.root

    def is_remote(self, key: str) -> bool:
        return layout.is_data_key(key) and not self._cache.has(key)

    def forget(self, keys: Iterable[str]) -> None:
        for key in filter(layout.is_data_key, keys):
            self._cache.forget(key)

    def read_manifest(self) -> tuple[bytes | None, object]:
        with connected(self.location) as (filesystem, root):
            return revised_object(filesystem, f"{root}/{layout.MANIFEST}").read()

    def swap_manifest(self, content: bytes, revision: object) -> bool:
        if revision is None:
            self._refuse_foreign_place()
        with connected(self.location) as (filesystem, root):
            return revised_object(filesystem, f"{root}/{layout.MANIFEST}").write_if(content, revision)

    def staging(self) -> AbstractContextManager[Path]:
        return self._cache.folder().staging()

    def clear_staging(self) -> list[int]:
        return self._cache.folder().clear_staging()

    def reading(self) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def writing(self) -> Iterator[None]:
        if not self._is_checked:
            self._require_conditions()
            self._is_checked = True
        yield

    def is_being_read(self) -> bool:
        return False

    def is_being_written(self) -> bool:
        return False

    def idle_notes(self) -> list[str]:
        return [
            key
            for key, details in self._listing(layout.NOTE_FILES).items()
            if (details.get("LastModified") or details["mtime"]).timestamp() < time.time() - GRACE_SECONDS
        ]

    def _listing(self, pattern: str) -> dict[str, dict[str, Any]]:
        folder = re.sub(r"/?[^/]*\*.*", "", pattern)
        with connected(self.location) as (filesystem, root):
            found = filesystem.find(f"{root}/{folder}".rstrip("/"), detail=True)
        by_key = {path.removeprefix(f"{root}/"): details for path, details in found.items()}
        return {
            key: details
            for key, details in by_key.items()
            if fnmatchcase(key, pattern) and key.count("/") == pattern.count("/")
        }

    def _for_each(self, keys: Iterable[str], call: Callable[[Any, str, str], None]) -> None:
        """Calls with the file system, the path in it and the key. fsspec's own bulk calls take keys for globs.

        The first fault cancels the calls that have not begun, and is raised once the others have ended.
        """
        with connected(self.location) as (filesystem, root), ThreadPoolExecutor(_AT_ONCE) as threads:
            list(threads.map(lambda key: call(filesystem, f"{root}/{key}", key), keys))

    def _require_conditions(self) -> None:
        with connected(self.location) as (filesystem, root):
            probe = revised_object(filesystem, f"{root}/{_PROBE}")
            # The first write makes the object, if this is the store's first writer.
            overwrites = probe.write_if(b"", None) and probe.write_if(b"", None)
            overwrites = overwrites or probe.write_if(b"", probe.NO_SUCH_REVISION)
        if overwrites:
            raise StoreError(
                f"The server of {self.location} ignores conditional writes, so two writers would lose each "
                "other's runs. Use a server that has them, or a folder as the store."
            )

    def _refuse_foreign_place(self) -> None:
        names = set()
        with connected(self.location) as (filesystem, root), suppress(FileNotFoundError):
            names = {path.removeprefix(root).strip("/") for path in filesystem.ls(root, detail=False)}
        if layout.is_foreign(names - {"", layout.PRIVATE}) and not self.sizes(layout.RECORD_FILES):
            self.delete([_PROBE])
            raise StoreError(
                f"{self.location} is not a profdb store, and it holds other files. "
                f"Give a new place as the store, such as {self.location}/profdb."
            )
