"""A file as readers see it: unpacked, decoded, and with a place for its problems."""

import gzip
import io
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

import webencodings
from xopen import xopen

from profdb.io.content import Content, FileContent
from profdb.model import limits
from profdb.model.errors import ReadError
from profdb.model.problems import Problem, Severity
from profdb.model.text import decode, os_cause

HEAD_BYTES = 2**16
BLOCK_BYTES = 2**22
_PIECE_BYTES = 2**20
# The suffixes of compressed files, and how such files start.
_PACKINGS = {".gz": b"\x1f\x8b", ".bz2": b"BZh", ".xz": b"\xfd7zXZ", ".zst": b"\x28\xb5\x2f\xfd"}
# What gzip makes of profiles in JSON is about this many times smaller.
_USUAL_PACKING = 15


class SpareWorkers(NamedTuple):
    """Processes that no other file needs."""

    most: int
    start: Callable[[int], AbstractContextManager[Executor]]


class Source:
    def __init__(
        self,
        path: str,
        open_raw: Callable[[], BinaryIO],
        size_bytes: int,
        ordinal: int = 0,
        local: Path | None = None,
    ) -> None:
        self.path = path
        self.size_bytes = size_bytes
        # A number that no other file of the run has.
        self.ordinal = ordinal
        self.problems: list[Problem] = []
        # By name, the files beside this one that its reader lists in `derived_names`.
        self.companions: dict[str, Source] = {}
        self._open_raw, self._local = open_raw, local
        # Readers of large formats call it with the part that they have done.
        self.on_progress: Callable[[float], None] = lambda fraction: None
        self.workers: SpareWorkers | None = None
        self._packing_is_cut = False

    @cached_property
    def name(self) -> str:
        """The file's name, without a compression suffix."""
        path = PurePosixPath(self.path)
        return path.stem if path.suffix in _PACKINGS else path.name

    @property
    def is_small(self) -> bool:
        """Then threads cost more than they save."""
        return self.size_bytes < 2**18

    @property
    def likely_unpacked_bytes(self) -> int:
        return self.size_bytes * (_USUAL_PACKING if self._is_packed() else 1)

    @cached_property
    def head(self) -> bytes:
        return next(self.blocks(HEAD_BYTES), b"")

    @cached_property
    def head_text(self) -> str:
        """The start of a text file; nothing for a binary one."""
        text = decode(self.head)
        start = text[:4096]
        odd = start.count("\0") + start.count("\ufffd")
        return "" if odd * 20 > len(start) else text

    @cached_property
    def plain_file(self) -> Path | None:
        """Where the content lies on this machine as it is, for a library that opens files by itself."""
        if self.size_bytes > limits.UNPACKED_BYTES:
            raise too_large(limits.UNPACKED_BYTES)
        return None if self._is_packed() else self._local

    def _is_packed(self) -> bool:
        with self._open_raw() as raw:
            return raw.read(6).startswith(tuple(_PACKINGS.values()))

    def report(self, severity: Severity, code: str, message: str, line: int | None = None) -> None:
        """The message continues a sentence that starts with the file's path."""
        problem = Problem(self.path, severity, code, message, line)
        if problem not in self.problems:
            self.problems.append(problem)

    def blocks(
        self, size: int = BLOCK_BYTES, *, most_bytes: int | None = None, is_progress: bool = False
    ) -> Iterator[bytes]:
        unpacked, most_bytes, is_packed = 0, most_bytes or limits.UNPACKED_BYTES, False
        try:
            with self._open_raw() as raw:
                is_packed = raw.read(6).startswith(tuple(_PACKINGS.values()))
                raw.seek(0)
                with xopen(raw, "rb", threads=0) as file:
                    while block := self._read_block(file, size, unpacked):
                        unpacked += len(block)
                        if unpacked > most_bytes:
                            raise too_large(most_bytes)
                        if is_progress:
                            self.on_progress(raw.tell() / max(self.size_bytes, 1))
                        yield block
        except (ReadError, MemoryError):
            raise
        except Exception as error:
            # Each codec has errors of its own. Those of the system have a number.
            if is_packed and not getattr(error, "errno", None):
                raise ReadError(f"has damaged compressed data ({error}). Copy it again.") from error
            raise ReadError(f"cannot be read: {os_cause(error)}.", "unreadable") from error

    def text_blocks(self) -> Iterator[str]:
        blocks: Iterator[str] = webencodings.iter_decode(self.blocks(is_progress=True), "utf-8")[0]
        return blocks

    def line_blocks(self) -> Iterator[str]:
        """Text in blocks of whole lines that end in LF; only the last may lack its LF."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        rest = ""
        for block in self.text_blocks():
            whole, newline, rest = (rest + newlines.decode(block)).rpartition("\n")
            if len(rest) > limits.LINE_BYTES:
                raise ReadError(f"has a line longer than {limits.LINE_BYTES // 10**6} MB.", "too_large")
            if newline:
                yield whole + newline
        if rest := rest + newlines.decode("", final=True):
            yield rest

    def lines(self) -> Iterator[str]:
        for block in self.line_blocks():
            yield from io.StringIO(block, newline="\n")

    def read(self) -> bytes:
        """All the bytes of a format that is useless in part."""
        content = io.BytesIO()
        content.writelines(self._message_blocks())
        return content.getvalue()

    def content(self) -> Content:
        """Like `read`, but a large file stays on disk."""
        from profdb.io.spill import spilled_content

        if self.is_small:
            return self.read()
        if not self.plain_file or self.size_bytes > limits.MESSAGE_BYTES:
            return spilled_content(self._message_blocks())
        with self._open_raw() as raw:
            return FileContent(raw)

    def _message_blocks(self) -> Iterator[bytes]:
        if self.size_bytes > limits.MESSAGE_BYTES:
            raise too_large(limits.MESSAGE_BYTES)
        yield from self.blocks(_PIECE_BYTES, most_bytes=limits.MESSAGE_BYTES)
        if self._packing_is_cut:
            raise ReadError("is cut short: its compressed data ends early. Copy it again.")

    def _read_block(self, file: BinaryIO, size: int, start: int) -> bytes:
        pieces, missing = [], size
        try:
            while missing and (piece := file.read1(min(missing, _PIECE_BYTES))):  # type: ignore[attr-defined]
                pieces.append(piece)
                missing -= len(piece)
        except EOFError:
            self._packing_is_cut = True
            self.report("warning", "cut", "is cut short: its compressed data ends early.")
            pieces += self._before_the_cut(start + size - missing)
        return b"".join(pieces)

    def _before_the_cut(self, start: int) -> Iterator[bytes]:
        """The fast gzip reader drops what its last read had unpacked. The standard one hands that over."""
        with suppress(EOFError, gzip.BadGzipFile), self._open_raw() as raw, gzip.open(raw) as file:
            while start and (skipped := file.read1(min(start, BLOCK_BYTES))):
                start -= len(skipped)
            yield from iter(file.read1, b"")


def too_large(limit: int) -> ReadError:
    return ReadError(
        f"is larger than the limit of {limit // 10**9} GB unpacked. Profile fewer steps.", "too_large"
    )
