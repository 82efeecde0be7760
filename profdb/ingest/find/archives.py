"""Zip and tar archives, unpacked so that they read like folders.

Members are written under names of our own, and links are never made, so nothing lands outside the folder.
"""

import bz2
import copy
import functools
import io
import itertools
import posixpath
import stat
import tarfile
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, Self

from profdb.ingest.find.files import File, dangling_link, is_hidden, local_file, with_parents
from profdb.io.source import Source, too_large
from profdb.model import limits
from profdb.model.errors import ReadError
from profdb.model.problems import Problem
from profdb.model.text import storable

# Says from a large member's first bytes whether it is worth unpacking, as a checkpoint is not.
Wanted = Callable[[Source], bool]

_SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tzst")
_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
# Holds bzip2's largest block, so that the start of a compressed member can be read.
_HEAD_BYTES = 2**20
_PIECE_BYTES = 2**14


class _Member(NamedTuple):
    name: str
    size_bytes: int
    modified_s: float
    pieces: Iterator[bytes]
    link_target: str | None = None


class _Cut(ReadError):
    """The members before the cut are sound."""

    # Unpickling in a worker passes the message.
    def __init__(
        self, message: str = "is cut short, so files may be missing from it. Copy it again."
    ) -> None:
        super().__init__(message)


def is_archive(source: Source, is_alone: bool) -> bool:
    """Checkpoints and NumPy's files are zips too, so among other files a zip needs the name."""
    try:
        head = source.head
    except ReadError:
        head = b""
    if head.startswith(_ZIP_STARTS):
        return is_alone or source.name.lower().endswith(".zip")
    if source.size_bytes > 0 and len(head) < tarfile.BLOCKSIZE:
        return source.name.lower().endswith(_SUFFIXES)
    return head[257:265] in (tarfile.POSIX_MAGIC, tarfile.GNU_MAGIC)


def unpack(archive: File, folder: Path, wanted: Wanted) -> tuple[list[File], list[Problem]]:
    """The members, also those of archives inside it. What cannot be unpacked is a file with a fault."""
    unpacker = _Unpacker(archive, folder, wanted)
    try:
        with archive.on_disk(folder) as local:
            files = unpacker.members(local, 1)
        archive.require_settled()
    except ReadError as error:
        return [archive._replace(fault=error)], []
    return files, unpacker.problems


class _Unpacker:
    def __init__(self, outermost: File, folder: Path, wanted: Wanted) -> None:
        self._folder, self._wanted = folder, wanted
        self._most_bytes = max(limits.ARCHIVE_BYTES, limits.ARCHIVE_RATIO * outermost.size_bytes)
        self._bytes = self._members = 0
        self.problems: list[Problem] = []

    def members(self, archive: File, depth: int) -> list[File]:
        if depth > limits.ARCHIVE_DEPTH:
            raise _past_limit(f"has archives nested more than {limits.ARCHIVE_DEPTH} deep")
        with archive.open() as raw:
            is_zip = raw.read(4) in _ZIP_STARTS
        by_path: dict[str, File] = {}
        links = {}
        try:
            for member in (self._zip_members if is_zip else self._tar_members)(archive):
                inside = posixpath.normpath(storable(member.name).replace("\\", "/").lstrip("/"))
                path = f"{archive.path}/{inside}"
                if any(is_hidden(part) for part in inside.split("/") if part != ".."):
                    continue
                if member.link_target is not None:
                    links[path] = member.link_target
                    continue
                if path in by_path:
                    message = "is in its archive more than once, and only the last counts."
                    self.problems.append(Problem(path, "warning", "repeated_member", message))
                by_path[path] = self._file(member, path, archive, is_zip)
        except _Cut as error:
            by_path[archive.path] = archive._replace(fault=error)
        # A link to another member adds nothing, as in a folder.
        known = {posixpath.normpath(each) for path in by_path for each in with_parents(path)}
        for path, target in links.items():
            if posixpath.normpath(posixpath.join(posixpath.dirname(path), target)) not in known:
                by_path.setdefault(path, dangling_link(path, target))
        return [each for file in by_path.values() for each in self._opened(file, depth)]

    def _opened(self, file: File, depth: int) -> list[File]:
        if not file.location or file.fault or not is_archive(file.source(), is_alone=False):
            return [file]
        try:
            return self.members(file, depth + 1)
        except ReadError as error:
            if error.code == "too_large":
                raise
            return [file._replace(fault=error)]

    def _file(self, member: _Member, path: str, archive: File, is_zip: bool) -> File:
        modified_ns = int(min(max(0, member.modified_s), archive.modified_ns / 1e9) * 1e9)
        file = File("", path, member.size_bytes, modified_ns, "", archive=archive.path)
        try:
            head = b"".join(itertools.islice(member.pieces, _HEAD_BYTES // _PIECE_BYTES))
            start = Source(path, lambda: io.BufferedReader(io.BytesIO(head)), member.size_bytes)
            if len(head) < member.size_bytes and not (is_archive(start, False) or self._wanted(start)):
                return file
            if member.size_bytes > limits.UNPACKED_BYTES:
                return file._replace(fault=too_large(limits.UNPACKED_BYTES))
            if is_zip:
                self._spend(member.size_bytes)
            target = self._folder / uuid.uuid4().hex
            with target.open("wb") as out:
                out.writelines(itertools.chain([head], member.pieces))
        except ReadError as error:
            # Each member of a zip is packed by itself.
            if not is_zip or error.code == "too_large":
                raise
            return file._replace(fault=error)
        written = local_file(str(target), path, target.stat())
        return written._replace(modified_ns=modified_ns, archive=archive.path)

    def _zip_members(self, archive: File) -> Iterator[_Member]:
        with archive.open() as raw, _as_damage():
            try:
                packed = zipfile.ZipFile(raw)
            except zipfile.BadZipFile:
                raise ReadError(
                    "is cut short or damaged: its list of files is missing. Copy it again."
                ) from None
            self._count(len(packed.infolist()))
            for entry in packed.infolist():
                if not entry.is_dir():
                    pieces = _pieces(functools.partial(_open_zipped, packed, entry), entry.file_size)
                    is_link = stat.S_ISLNK(entry.external_attr >> 16)
                    target = next(pieces, b"").decode(errors="replace") if is_link else None
                    modified_s = time.mktime((*entry.date_time, 0, 0, -1))
                    yield _Member(entry.filename, entry.file_size, modified_s, pieces, target)

    def _tar_members(self, archive: File) -> Iterator[_Member]:
        """A compressed tar can only be read in order, so the members that are skipped count too."""
        stream = _Stream(archive.source().blocks(_PIECE_BYTES, most_bytes=self._most_bytes))
        with _as_damage(), tarfile.open(fileobj=stream, mode="r|", tarinfo=_Header) as packed:  # type: ignore[call-overload]
            for entry in packed:
                self._count(1)
                self._spend(entry.size)
                if entry.issym():
                    yield _Member(entry.name, 0, 0, iter(()), entry.linkname)
                elif entry.isreg():
                    pieces = _pieces(functools.partial(packed.extractfile, entry), entry.size)
                    yield _Member(entry.name, entry.size, entry.mtime, pieces)
            # The checksum of the compressed data comes at its end.
            if any([piece.strip(b"\0") != b"" for piece in iter(stream.read, b"")]):  # noqa: C419
                message = "has data after its end, which was not read."
                self.problems.append(Problem(archive.path, "warning", "skipped_data", message))

    def _count(self, members: int) -> None:
        self._members += members
        if self._members > limits.ARCHIVE_MEMBERS:
            raise _past_limit(f"holds more than {limits.ARCHIVE_MEMBERS:,} files")

    def _spend(self, size_bytes: int) -> None:
        self._bytes += max(size_bytes, 0)
        if self._bytes > self._most_bytes:
            raise _past_limit(f"unpacks to more than {limits.ARCHIVE_RATIO} times its size")


class _Stream:
    """Tar asks for bytes only where more must come, so the end of them is a cut."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks

    def read(self, size: int = -1) -> bytes:
        return next(self._blocks, b"")


class _Header(tarfile.TarInfo):
    """`tarfile` takes a cut or damaged header for the archive's end."""

    @classmethod
    def fromtarfile(cls, packed: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(packed)
        except (tarfile.EmptyHeaderError, tarfile.TruncatedHeaderError):  # type: ignore[attr-defined]
            raise _Cut from None
        except tarfile.InvalidHeaderError as error:  # type: ignore[attr-defined]
            raise ValueError(error) from error


def _open_zipped(packed: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.flag_bits & 1:
        raise ReadError("is encrypted. Unpack the archive, and ingest the folder.", "unsupported")
    if entry.compress_type != zipfile.ZIP_BZIP2:
        return packed.open(entry)
    # `zipfile` unpacks bzip2 without a bound, and a few bytes of it can hold gigabytes.
    stored = copy.copy(entry)
    stored.compress_type, stored.file_size, stored.CRC = zipfile.ZIP_STORED, entry.compress_size, None  # type: ignore[assignment]
    return bz2.open(packed.open(stored))


def _pieces(opened: Callable[[], IO[bytes]], size_bytes: int) -> Iterator[bytes]:
    with _as_damage(), opened() as member:
        while size_bytes > 0 and (piece := member.read(min(size_bytes, _PIECE_BYTES))):
            size_bytes -= len(piece)
            yield piece


@contextmanager
def _as_damage() -> Iterator[None]:
    """The two libraries and their codecs raise errors of many kinds."""
    try:
        yield
    except ReadError:
        raise
    except tarfile.ReadError:
        raise _Cut from None
    except NotImplementedError as error:
        raise ReadError(
            f"cannot be unpacked ({error}). Unpack it with another tool.", "unsupported"
        ) from error
    except Exception as error:
        raise ReadError(f"is damaged ({str(error)[:200]}). Copy it again.") from error


def _past_limit(fault: str) -> ReadError:
    return ReadError(f"{fault}, which is past the limit. Unpack what you need, and ingest that.", "too_large")
