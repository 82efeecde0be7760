"""Files on disk, in a bucket or from an archive, and how a folder of them is listed."""

import glob
import hashlib
import itertools
import os
import stat
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from profdb.ingest.find import buckets
from profdb.ingest.find.buckets import is_url
from profdb.model.errors import ProfdbError, ReadError
from profdb.model.problems import Problem, Severity
from profdb.model.text import os_cause, storable

if TYPE_CHECKING:
    from profdb.io.source import Source

HYDRA_FOLDER = ".hydra"
# Where a file is empty or absent, or is no profile at all, nothing that was handed over is lost.
_SEVERITIES: dict[str, Severity] = {"empty": "warning", "dangling_link": "warning", "foreign": "info"}

_HASHED_BYTES = 2**20


class File(NamedTuple):
    # Empty where there is nothing to open: a dangling link, or a member of an archive that is no profile.
    location: str
    # Inside its run. An archive counts as a folder.
    path: str
    size_bytes: int
    modified_ns: int
    # Moves on any write, even one that restores the modification time.
    revision: str
    # Why it cannot be read, where that is known beforehand.
    fault: ReadError | None = None
    # The path of the archive that it came out of.
    archive: str | None = None
    # Whether a bucket holds it in an encoding that can only be fetched whole.
    is_encoded: bool = False

    def open(self) -> BinaryIO:
        if is_url(self.location):
            return buckets.open_object(self.location)
        # By descriptor, so that the content decides how it is unpacked, and not the name.
        return os.fdopen(os.open(self.location, os.O_RDONLY), "rb")

    def source(self, ordinal: int = 0) -> "Source":
        from profdb.io.source import Source

        local = None if is_url(self.location) else Path(self.location)
        return Source(self.path, self.open, self.size_bytes, ordinal, local)

    def sha256(self, is_needless: Callable[[], bool] = lambda: False) -> str | None:
        """None if it turns out to be needless before the whole file is read."""
        digest = hashlib.sha256()
        with _as_unreadable(), self.open() as raw:
            while block := raw.read(_HASHED_BYTES):
                if is_needless():
                    return None
                digest.update(block)
        return digest.hexdigest()

    def require_settled(self) -> None:
        with _as_unreadable():
            # An object in a bucket appears whole or not at all.
            has_changed = not is_url(self.location) and _revision(Path(self.location).stat()) != self.revision
        if has_changed:
            raise ReadError("is still being written. Ingest it again when the profiler is done.", "unsettled")

    @contextmanager
    def on_disk(self, folder: Path) -> Iterator["File"]:
        """Readers pass over a file more than once, so a remote one is fetched first."""
        if self.fault:
            raise self.fault
        if not is_url(self.location):
            yield self
            return
        local = self._fetched(folder)
        try:
            yield local
        finally:
            Path(local.location).unlink()

    def decoded_into(self, folder: Path) -> "File":
        try:
            return self._fetched(folder) if self.is_encoded else self
        except ReadError as error:
            return self._replace(fault=error)

    def _fetched(self, folder: Path) -> "File":
        target = folder / uuid.uuid4().hex
        with _as_unreadable():
            buckets.download(self.location, target, self.is_encoded)
            local = local_file(os.fspath(target), self.path, target.stat())
            if local.size_bytes != self.size_bytes and not self.is_encoded:
                raise OSError("the object ended early, or changed meanwhile")
        return local._replace(modified_ns=self.modified_ns)


def failure(path: str, error: ReadError) -> Problem:
    return Problem(path, _SEVERITIES.get(error.code, "error"), error.code, str(error), error.line)


def dangling_link(path: str, target: str) -> File:
    fault = ReadError(storable(f"is a link to {target[:200]}, which is not there."), "dangling_link")
    return File("", storable(path), 0, 0, "dangling", fault)


def is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != HYDRA_FOLDER) or name == "__MACOSX"


def with_parents(path: str) -> Iterator[str]:
    return itertools.accumulate(path.split("/"), "{}/{}".format)


def expand(argument: str) -> list[str]:
    """The matches of a glob that no shell expanded; anything else stands for itself."""
    if not any(mark in argument for mark in "*?["):
        return [argument]
    if not is_url(argument):
        return [argument] if os.path.lexists(argument) else sorted(glob.glob(argument)) or [argument]  # noqa: PTH207
    return buckets.glob(argument) or [argument]


def list_files(location: str, store: Path) -> tuple[list[File], dict[str, str]]:
    """Every file at or below `location`, and the reason for each folder that cannot be listed."""
    if is_url(location):
        return _remote_files(location), {}
    status = Path(location).stat()
    if stat.S_ISREG(status.st_mode):
        return [local_file(location, Path(location).name, status)], {}
    if not stat.S_ISDIR(status.st_mode):
        raise ProfdbError(f"{location} is neither a file nor a folder. Save the profile to a file first.")
    files, unlisted = list[File](), {}
    seen = {_inode(status)} | ({_inode(store.stat())} if store.exists() else set())
    # Links wait, so that a file is named by its own place and not by a `latest` link to it.
    folders, links = [(location, "")], list[tuple[os.DirEntry[str], str]]()

    def visit(entry: os.DirEntry[str], path: str) -> None:
        try:
            status = entry.stat()
        except OSError:
            with suppress(OSError):
                files.append(dangling_link(path, os.fspath(Path(entry.path).readlink())))
            return
        if stat.S_ISDIR(status.st_mode) and _inode(status) not in seen:
            folders.append((entry.path, f"{path}/"))
        elif stat.S_ISREG(status.st_mode) and _inode(status) not in seen:
            files.append(local_file(entry.path, path, status))
        seen.add(_inode(status))

    while folders or links:
        if not folders:
            visit(*links.pop())
            continue
        folder, prefix = folders.pop()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            unlisted[storable(prefix) or "."] = error.strerror or str(error)
            continue
        for entry in entries:
            if is_hidden(entry.name):
                continue
            if entry.is_symlink():
                links.append((entry, prefix + entry.name))
            else:
                visit(entry, prefix + entry.name)
    return sorted(files, key=lambda file: file.path), unlisted


def _inode(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _revision(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def local_file(location: str, path: str, status: os.stat_result) -> File:
    absolute = os.fspath(Path(location).absolute())
    return File(absolute, storable(path), status.st_size, status.st_mtime_ns, _revision(status))


def _remote_files(url: str) -> list[File]:
    return [
        File(url, path, size, modified_ns, f"{size} {modified_ns} {etag}", is_encoded=is_encoded)
        for url, path, size, modified_ns, etag, is_encoded in buckets.objects_below(url)
        if not any(map(is_hidden, path.split("/")))
    ]


@contextmanager
def _as_unreadable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ReadError(f"cannot be read: {os_cause(error)}.", "unreadable") from error
