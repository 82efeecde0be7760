"""What all parts of the interface share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from profdb.model.tags import Tags
from profdb.query.selection import Runs, select_runs
from profdb.store.store import Store, place_of

if TYPE_CHECKING:
    from profdb.query.session import Session

PathLike = str | os.PathLike[str]


class Base:
    def __init__(self, path: PathLike) -> None:
        # A `Path`, or a bucket's URL.
        self.path = place_of(path)
        self._store = Store.at(self.path)

    def __repr__(self) -> str:
        return f"profdb.open({os.fspath(self.path)!r})"

    def exists(self) -> bool:
        """Whether anything was ever stored here."""
        return self._store.exists()

    @contextmanager
    def _session(self, runs: Runs = None, tags: Tags = None) -> Iterator["Session"]:
        from profdb.query.session import Session

        with self._store.snapshot() as stored:
            yield Session(self._store, select_runs(stored, runs, tags))
