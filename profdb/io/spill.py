"""What a large file needs only later, such as its events' arguments, waits in a temporary file."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa

from profdb.io.content import FileContent
from profdb.model.errors import ReadError
from profdb.model.text import os_cause
from profdb.model.timeline import PackedArgs


class Spill:
    """The file has no name, and goes with the last batch that lies in it."""

    def __init__(self) -> None:
        self._descriptor: int | None = None
        self._lock = threading.Lock()

    def keep(self, columns: pa.RecordBatch) -> Callable[[], pa.RecordBatch]:
        """Returns what reads them back."""
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)
        with pa.ipc.new_stream(sink, columns.schema, options=options) as writer:
            writer.write_batch(columns)
        packed = sink.getvalue()
        with needing_room(), self._lock, open(self._file(), "ab", closefd=False) as file:
            start = file.tell()
            file.write(packed)
        return partial(self._read, start, packed.size)

    def keep_args(self, members: pa.ListArray) -> PackedArgs:
        read = self.keep(pa.record_batch({"members": members}))
        return PackedArgs(len(members), lambda: read()[0])

    def _read(self, start: int, size_bytes: int) -> pa.RecordBatch:
        packed = os.pread(self._file(), size_bytes, start)
        return pa.ipc.open_stream(packed, options=pa.ipc.IpcReadOptions(use_threads=False)).read_next_batch()

    def _file(self) -> int:
        if self._descriptor is None:
            with tempfile.TemporaryFile() as file:
                self._descriptor = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._descriptor)
        return self._descriptor


def spilled_content(blocks: Iterable[bytes]) -> FileContent:
    with needing_room(), tempfile.TemporaryFile() as file:
        file.writelines(blocks)
        file.flush()
        return FileContent(file)


@contextmanager
def needing_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"needs room in {tempfile.gettempdir()} ({os_cause(error)}). Set TMPDIR to another folder."
        raise ReadError(message, "unreadable") from error
