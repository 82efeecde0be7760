"""Where things lie in a store."""

import hashlib
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

_LONGEST_ENCODED_NAME = 240
# Percent-encoding never writes this, so it cannot come from a run's name.
SHORTENED = "+"


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def manifest(self) -> Path:
        return self.root / "manifest"

    @property
    def peaks(self) -> Path:
        """The user's own peaks for accelerators."""
        return self.root / "peaks.csv"

    @property
    def private(self) -> Path:
        return self.root / "_private"

    @property
    def writers_lock(self) -> Path:
        return self.private / "writers.lock"

    @property
    def readers_lock(self) -> Path:
        return self.private / "readers.lock"

    @property
    def staging(self) -> Path:
        """One folder per live writer, holding its files until they are committed."""
        return self.private / "staging"

    @property
    def unswept(self) -> Path:
        """One note per commit, naming the runs whose folders may hold files that are not current."""
        return self.private / "unswept"

    @property
    def records(self) -> Path:
        """A copy of each run's manifest entry, from which a lost manifest is rebuilt."""
        return self.private / "records"

    def record(self, run: str) -> Path:
        return self.records / f"{_digest(run)}.json"

    def partition(self, table: str, run: str) -> Path:
        return self.root / table / partition_name(run)


def partition_name(run: str) -> str:
    encoded = quote(run, safe="")
    if len(encoded) > _LONGEST_ENCODED_NAME:
        encoded = quote(run[:16], safe="") + SHORTENED + _digest(run)
    return f"run={encoded}"


def new_file_name() -> str:
    return f"{uuid.uuid4().hex[:20]}.parquet"


def sync(path: Path) -> None:
    """Force a file, or a folder's entries, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_file(path: Path, content: bytes) -> None:
    """Swap in new content in one step. The caller holds the writers' lock."""
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_bytes(content)
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _digest(run: str) -> str:
    return hashlib.sha256(run.encode()).hexdigest()[:32]
