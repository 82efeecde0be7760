"""Long columns lie in temporary files, so that only those which a stage uses take memory."""

import ctypes
import mmap
import tempfile
import threading
import weakref
from typing import IO, Any, TypeVar, cast

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from profdb.io.spill import needing_room

Values = TypeVar("Values", bound=NDArray[Any])

# A column with more rows than this is long.
LONG = 2 * 10**6

_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
_lock = threading.Lock()


class Column:
    """Takes values in batches."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype, self._length = np.dtype(dtype), 0
        self._batches: list[NDArray[Any]] = []
        self._file: IO[bytes] | None = None

    def __len__(self) -> int:
        return self._length

    def append(self, values: NDArray[Any]) -> None:
        self._batches.append(np.ascontiguousarray(values, self._dtype))
        self._length += len(values)
        if self._length > LONG:
            with needing_room():
                if self._file is None:
                    self._file = tempfile.TemporaryFile()  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                self._file.writelines(each.data for each in self._batches)
                self._file.flush()
            self._batches = []

    def values(self) -> NDArray[Any]:
        """Call once, after the last batch."""
        if self._file is None:
            batches, self._batches = self._batches, []
            return batches[0] if len(batches) == 1 else np.concatenate([np.zeros(0, self._dtype), *batches])
        with _lock:
            _maps.add(mapped := mmap.mmap(self._file.fileno(), 0))
        return np.frombuffer(mapped, self._dtype)


def paged(values: Values) -> Values:
    is_paged, is_repeated = isinstance(values.base, memoryview), values.strides == (0,)
    if len(values) <= LONG or is_paged or is_repeated:
        return values
    column = Column(values.dtype)
    column.append(values)
    return cast(Values, column.values())


def release_memory(length: int) -> None:
    """Between two stages of work on columns of this length."""
    if length <= LONG:
        return
    with _lock:
        for each in _maps:
            each.madvise(mmap.MADV_DONTNEED)
    # Arrow and glibc each keep what was freed, where neither the other nor a larger array can use it.
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
