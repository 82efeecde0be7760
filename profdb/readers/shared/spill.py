"""Events' arguments are most of a trace's bytes, so a large trace's wait in a temporary file."""

import os
import tempfile
import threading
import weakref

import pyarrow as pa

from profdb.model.errors import ReadError
from profdb.model.text import os_cause
from profdb.model.timeline import PackedArgs


class Spill:
    """The file has no name, and goes with the last batch that lies in it."""

    def __init__(self) -> None:
        self._descriptor: int | None = None
        self._lock = threading.Lock()

    def keep(self, members: pa.ListArray) -> PackedArgs:
        batch, sink = pa.record_batch({"members": members}), pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)
        with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
            writer.write_batch(batch)
        packed = sink.getvalue()
        try:
            with self._lock, open(self._file(), "ab", closefd=False) as file:
                start = file.tell()
                file.write(packed)
        except OSError as error:
            message = (
                f"needs room in {tempfile.gettempdir()} ({os_cause(error)}). Set TMPDIR to another folder."
            )
            raise ReadError(message, "unreadable") from error
        return _Spilled(self, len(members), start, packed.size)

    def read(self, start: int, size_bytes: int) -> pa.ListArray:
        packed = os.pread(self._file(), size_bytes, start)
        return pa.ipc.open_stream(packed, options=pa.ipc.IpcReadOptions(use_threads=False)).read_next_batch()[
            0
        ]

    def _file(self) -> int:
        if self._descriptor is None:
            with tempfile.TemporaryFile() as file:
                self._descriptor = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._descriptor)
        return self._descriptor


class _Spilled(PackedArgs):
    def __init__(self, spill: Spill, length: int, start: int, size_bytes: int) -> None:
        self.length, self._spill, self._place = length, spill, (start, size_bytes)

    def unpack(self) -> pa.ListArray:
        return self._spill.read(*self._place)
