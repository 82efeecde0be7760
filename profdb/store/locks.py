"""File locks. The system releases them when their process dies, so none is ever stale."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    with _locked(path, os.O_RDWR, fcntl.LOCK_EX):
        yield


@contextmanager
def shared(path: Path) -> Iterator[None]:
    """Needs no write access, so that a read-only store can be read."""
    if not path.exists() and not os.access(path.parent, os.W_OK):
        yield
        return
    with _locked(path, os.O_RDONLY, fcntl.LOCK_SH):
        yield


def is_free(path: Path) -> bool:
    try:
        with _locked(path, os.O_RDWR, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return True
    except BlockingIOError:
        return False


@contextmanager
def _locked(path: Path, access: int, operation: int) -> Iterator[None]:
    descriptor = os.open(path, access | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)
