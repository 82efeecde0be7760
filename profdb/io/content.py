"""A large file's bytes, read a slice at a time."""

import os
import weakref
from typing import BinaryIO, Protocol

from profdb.model.errors import ReadError
from profdb.model.text import os_cause

_BLOCK_BYTES = 2**16


class Content(Protocol):
    """What `bytes` and `FileContent` share."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> bytes: ...


class FileContent:
    """Safe among threads. A memory map would crash the process if the file shrank."""

    def __init__(self, file: BinaryIO) -> None:
        self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)
        self._length = os.fstat(self._descriptor).st_size
        self._latest = 0, b""

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, part: slice, /) -> bytes:
        start, end, _ = part.indices(self._length)
        if end - start >= _BLOCK_BYTES:
            return self._read(start, end - start)
        first, block = self._latest
        if not first <= start <= end <= first + len(block):
            self._latest = first, block = start, self._read(start, _BLOCK_BYTES)
        return block[start - first : end - first]

    def _read(self, start: int, size_bytes: int) -> bytes:
        try:
            return os.pread(self._descriptor, size_bytes, start)
        except OSError as error:
            raise ReadError(f"cannot be read: {os_cause(error)}.", "unreadable") from error
