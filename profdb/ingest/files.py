"""Files on disk or in a bucket, and how a folder of them is listed."""

import glob
import io
import os
import posixpath
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from profdb.model.errors import ProfdbError
from profdb.model.text import storable

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}


class File(NamedTuple):
    location: str
    # Inside its run.
    path: str
    size_bytes: int
    modified_ns: int
    # Moves on any write, even one that restores the modification time.
    revision: str

    def open(self) -> BinaryIO:
        if is_url(self.location):
            return io.BufferedReader(_RemoteReader(self), 2**16)
        # By descriptor, so that the content decides how it is unpacked, and not the name.
        return os.fdopen(os.open(self.location, os.O_RDONLY), "rb")

    def has_changed(self) -> bool:
        # An object in a bucket appears whole or not at all.
        return not is_url(self.location) and _revision(Path(self.location).stat()) != self.revision


def is_url(location: str) -> bool:
    return re.match(r"[a-z][a-z0-9]+://", location) is not None


def expand(argument: str) -> list[str]:
    """The matches of a glob that no shell expanded; anything else stands for itself."""
    if not any(mark in argument for mark in "*?["):
        return [argument]
    if not is_url(argument):
        return [argument] if os.path.lexists(argument) else sorted(glob.glob(argument)) or [argument]  # noqa: PTH207
    with _as_os_errors():
        filesystem, pattern = _remote(argument)
        return [_url(argument, path) for path in sorted(filesystem.glob(pattern))] or [argument]


def list_files(location: str, store: Path) -> tuple[list[File], dict[str, str]]:
    """Every file at or below `location`, and the reason for each folder that cannot be listed."""
    if is_url(location):
        return _remote_files(location), {}
    status = Path(location).stat()
    if stat.S_ISREG(status.st_mode):
        return [_local_file(location, Path(location).name, status)], {}
    if not stat.S_ISDIR(status.st_mode):
        raise ProfdbError(f"{location} is neither a file nor a folder. Save the profile to a file first.")
    files, unlisted = [], {}
    seen = {_inode(status)} | ({_inode(store.stat())} if store.exists() else set())
    # Links wait, so that a file is named by its own place and not by a `latest` link to it.
    folders, links = [(location, "")], list[tuple[os.DirEntry[str], str]]()

    def visit(entry: os.DirEntry[str], path: str) -> None:
        try:
            status = entry.stat()
        except OSError:
            return
        if stat.S_ISDIR(status.st_mode) and _inode(status) not in seen:
            folders.append((entry.path, f"{path}/"))
        elif stat.S_ISREG(status.st_mode) and _inode(status) not in seen:
            files.append(_local_file(entry.path, path, status))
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
            if entry.name.startswith(".") or entry.name == "__MACOSX":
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


def _local_file(location: str, path: str, status: os.stat_result) -> File:
    absolute = os.fspath(Path(location).absolute())
    return File(absolute, storable(path), status.st_size, status.st_mtime_ns, _revision(status))


def _remote(url: str) -> tuple[Any, str]:
    scheme = url.partition(":")[0]
    if scheme not in _EXTRAS:
        raise ProfdbError(f"Cannot read {url}: profdb reads local paths, s3:// and gs://.")
    try:
        import fsspec

        filesystem, path = fsspec.url_to_fs(url, use_listings_cache=False)
    except ImportError as error:
        raise ProfdbError(
            f"Reading {scheme}:// needs the {_EXTRAS[scheme]} extra: "
            f'run `pip install ".[{_EXTRAS[scheme]}]"` in the profdb checkout.'
        ) from error
    return filesystem, path


def _url(like: str, path: str) -> str:
    return f"{like.partition(':')[0]}://{path}"


def _remote_files(url: str) -> list[File]:
    with _as_os_errors():
        filesystem, root = _remote(url)
        listing = filesystem.find(root, detail=True)
    files = []
    for path, details in sorted(listing.items()):
        inside = posixpath.relpath(path, root) if path != root else posixpath.basename(path)
        if path.endswith("/") or "/." in f"/{inside}":
            continue
        modified = details.get("LastModified") or details.get("mtime")
        seconds = modified.timestamp() if isinstance(modified, datetime) else 0
        revision = f"{details['size']} {seconds} {details.get('ETag') or details.get('etag')}"
        files.append(File(_url(url, path), inside, details["size"], int(seconds * 1e9), revision))
    if not listing:
        raise FileNotFoundError(2, "No such object or folder")
    return files


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Each cloud client has exceptions of its own."""
    try:
        yield
    except (OSError, ProfdbError):
        raise
    except Exception as error:
        raise OSError(f"{type(error).__name__}: {error}") from error


class _RemoteReader(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._size, self._at = file.size_bytes, 0
        self._filesystem, self._path = _remote(file.location)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        wanted = min(len(buffer), self._size - self._at)
        if wanted <= 0:
            return 0
        with _as_os_errors():
            content = self._filesystem.cat_file(self._path, start=self._at, end=self._at + wanted)
        if len(content) != wanted:
            raise OSError("the object ended early")
        buffer[:wanted] = content
        self._at += wanted
        return wanted
