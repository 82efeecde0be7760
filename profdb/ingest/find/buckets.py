"""Objects in S3 and Google Cloud Storage, through fsspec."""

import errno
import io
import posixpath
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from profdb.model import limits
from profdb.model.errors import ProfdbError
from profdb.store.clouds import connected


class Listed(NamedTuple):
    url: str
    # Below the listed URL.
    path: str
    size_bytes: int
    modified_ns: int
    etag: str | None
    # Google's servers unpack an object stored with gzip encoding, and then send it whole, whatever is asked.
    is_encoded: bool


def is_url(location: str) -> bool:
    return re.match(r"[a-z][a-z0-9]+://", location) is not None


def glob(url: str) -> list[str]:
    with connected(url) as (filesystem, pattern):
        return [_url(url, path) for path in sorted(filesystem.glob(pattern))]


def objects_below(url: str) -> Iterator[Listed]:
    with connected(url) as (filesystem, root):
        listing = filesystem.find(root, detail=True)
    if not listing:
        raise FileNotFoundError(errno.ENOENT, "No such object or folder")
    for path, details in sorted(listing.items()):
        if not path.endswith("/"):
            modified = details.get("LastModified") or details.get("mtime")
            yield Listed(
                _url(url, path),
                posixpath.relpath(path, root) if path != root else posixpath.basename(path),
                details["size"],
                int(modified.timestamp() * 1e9) if isinstance(modified, datetime) else 0,
                details.get("ETag") or details.get("etag"),
                details.get("contentEncoding") == "gzip",
            )


def open_object(url: str) -> BinaryIO:
    """Small blocks, since most objects are opened only to see how they start."""
    with connected(url) as (filesystem, path):
        file = filesystem.open(path, "rb", block_size=2**16, cache_type="readahead")
    return io.BufferedReader(_Object(url, file))


class _Object(io.RawIOBase):
    """fsspec's file, with the client's faults as OSErrors."""

    def __init__(self, url: str, file: Any) -> None:
        self._url, self._file = url, file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with connected(self._url):
            return int(self._file.readinto(buffer))

    def close(self) -> None:
        self._file.close()
        super().close()


def download(url: str, target: Path, is_encoded: bool) -> None:
    def check_size(_: int | None, written: int) -> None:
        if written > limits.UNPACKED_BYTES:
            raise ProfdbError(f"it unpacks to more than the limit of {limits.UNPACKED_BYTES // 10**9} GB")

    with connected(url) as (filesystem, path):
        from fsspec.callbacks import Callback

        whole = {"concurrency": 1, "callback": Callback(hooks={"limit": check_size})} if is_encoded else {}
        try:
            filesystem.get_file(path, str(target), **whole)
        except ProfdbError as error:
            raise OSError(str(error)) from error


def _url(like: str, path: str) -> str:
    return f"{like.partition(':')[0]}://{path}"
