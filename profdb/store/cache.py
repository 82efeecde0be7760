"""Local copies of a bucket's files. A data file's name is never used twice, so a copy is never stale."""

import hashlib
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from profdb.store import layout
from profdb.store.folder import Folder

_DAY_SECONDS = 24 * 3600
_UNUSED_DAYS = 14


class Cache:
    def __init__(self, url: str) -> None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
        self.root = home / "profdb" / hashlib.sha256(url.encode()).hexdigest()[:16]

    def folder(self) -> Folder:
        (self.root / layout.PRIVATE).mkdir(parents=True, exist_ok=True)
        return Folder(self.root)

    def has(self, key: str) -> bool:
        """Asking counts as a use."""
        try:
            os.utime(self.root / key)
        except FileNotFoundError:
            return False
        return True

    @contextmanager
    def arriving(self, keys: list[str]) -> Iterator[dict[str, Path]]:
        """A draft for each key. Those that exist when the block ends take their place, and the others go."""
        self._evict()
        drafts = {key: self.root / f".{uuid.uuid4().hex}.draft" for key in keys}
        try:
            yield drafts
            for key, draft in drafts.items():
                self.keep(key, draft) if draft.exists() else self.forget(key)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)

    def keep(self, key: str, path: Path) -> None:
        (self.root / key).parent.mkdir(parents=True, exist_ok=True)
        path.replace(self.root / key)

    def forget(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)

    def _evict(self) -> None:
        """Once a day, for the caches of all stores."""
        self.root.mkdir(parents=True, exist_ok=True)
        stamp, now = self.root.parent / "evicted", time.time()
        if stamp.exists() and stamp.stat().st_mtime > now - _DAY_SECONDS:
            return
        stamp.touch()
        for pattern in (f"*/{layout.DATA_FILES}", "*/.*.draft"):
            for path in self.root.parent.glob(pattern):
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime < now - _UNUSED_DAYS * _DAY_SECONDS:
                        path.unlink()
