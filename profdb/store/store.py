"""Reading one state of a store, and committing the next."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from profdb.model.errors import QueryError, StoreError
from profdb.store import layout, sweep
from profdb.store.backend import Backend
from profdb.store.commit import Commit
from profdb.store.folder import Folder
from profdb.store.manifest import Manifest
from profdb.store.state import read_state

T = TypeVar("T")
DEFAULT_PLACE = ".profdb"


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
                current = read_state(self.backend).manifest
            try:
                yield current
            except QueryError as error:
                # A file that a query fetches on demand fails inside DuckDB, which hands on only a traceback.
                if fault := re.match(rf"Traceback .*?^{StoreError.__name__}: (.*)", str(error), re.S | re.M):
                    raise StoreError(fault[1]) from error
                raise
        # Writers leave replaced files to the last reader. A store that is read-only, or of an older format, keeps them.
        if current.is_old:
            return
        with suppress(OSError, StoreError):
            if self.backend.idle_notes() and not self.backend.is_being_written():
                with self.backend.writing():
                    sweep.tidy(self.backend)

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
            return Commit(self.backend, staging).apply(change)

    def exists(self) -> bool:
        with self._failing_to_read():
            return bool(self.backend.sizes(layout.MANIFEST) or self.backend.sizes(layout.RECORD_FILES))

    def require_existing(self) -> None:
        if not (self.exists() or self.backend.sizes(layout.DATA_FILES)):
            raise StoreError(f"There is no store at {self.location}. `profdb ingest PATH` creates one.")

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


def _cause(error: OSError) -> str:
    # Arrow wraps the system's words in its own. A cloud client's error has the server's as its cause.
    if error.errno and not error.__cause__:
        return os.strerror(error.errno)
    return (error.strerror or str(error)).rstrip(".")
