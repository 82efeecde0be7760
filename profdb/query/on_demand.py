"""A file system for DuckDB that fetches a bucket's file only when a scan opens it."""

import threading
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from fsspec import AbstractFileSystem

from profdb.model.schema import TIMELINE_TABLES
from profdb.store.store import Store

# DuckDB opens a first file to plan a scan. One that opens more than these is taken to want all its runs.
_ONE_BY_ONE = 3


class OnDemand(AbstractFileSystem):  # type: ignore[misc]
    protocol, cachable = "profdb", False

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._offered: dict[str, set[str]] = defaultdict(set)
        self._opened_runs: dict[str, set[str]] = defaultdict(set)
        self._lock = threading.Lock()

    def offer(self, keys: list[str]) -> str:
        """Takes the files of one table that are not here yet, and gives the folder to scan."""
        with self._lock:
            self._offered[keys[0].partition("/")[0]].update(keys)
        return f"{self.protocol}:/"

    def glob(self, path: str, **options: Any) -> list[str]:
        return [self._strip_protocol(path)]

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        return {"name": path, "type": "file", "size": self._local(path).stat().st_size}

    def isdir(self, path: str) -> bool:
        return False

    def isfile(self, path: str) -> bool:
        return True

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def _open(self, path: str, *arguments: Any, **options: Any) -> BinaryIO:
        return self._local(path).open("rb")

    def _local(self, path: str) -> Path:
        key: str = self._strip_protocol(path)
        table, run, _ = key.split("/")
        self._opened_runs[table].add(run)
        # Rollups are small, and come much faster together. Timelines can have gigabytes.
        if len(self._opened_runs[table]) > _ONE_BY_ONE and table not in TIMELINE_TABLES:
            with self._lock:
                self._store.fetched(self._offered.pop(table, ()))
        return self._store.fetched([key]) / key
