"""Reading an object with its revision, and writing it on a condition, in S3 and in Google Cloud Storage."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from profdb.model.errors import ProfdbError

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}


@contextmanager
def connected(url: str) -> Iterator[tuple[Any, str]]:
    """fsspec's file system, and the path in it. In the block, every fault is an OSError."""
    scheme = url.partition(":")[0]
    if scheme not in _EXTRAS:
        raise ProfdbError(f"Cannot read {url}: profdb reads local paths, s3:// and gs://.")
    try:
        import fsspec

        yield fsspec.url_to_fs(url, use_listings_cache=False)
    except ImportError as error:
        raise ProfdbError(
            f"Reading {scheme}:// needs the {_EXTRAS[scheme]} extra: "
            f'run `pip install ".[{_EXTRAS[scheme]}]"` in the profdb checkout.'
        ) from error
    except OSError:
        raise
    except Exception as error:
        # Each cloud client has exceptions of its own.
        raise OSError(f"{type(error).__name__}: {error}") from error


class S3Object:
    NO_SUCH_REVISION = f'"{"0" * 32}"'
    # A write that meets another one gets the second, and one to a deleted object the third.
    _LOST = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")

    def __init__(self, filesystem: Any, path: str) -> None:
        self._filesystem = filesystem
        self._place = dict(zip(("Bucket", "Key"), path.split("/", 1), strict=True))

    def read(self) -> tuple[bytes | None, str | None]:
        from fsspec.asyn import sync

        try:
            reply = self._filesystem.call_s3("get_object", **self._place)
        except FileNotFoundError as error:
            if _code(error) == "NoSuchBucket":
                raise _no_bucket() from error
            return None, None
        return sync(self._filesystem.loop, reply["Body"].read), reply["ETag"]

    def write_if(self, content: bytes, revision: object) -> bool:
        """Without a revision, the object must not exist."""
        condition = {"IfMatch": revision} if revision else {"IfNoneMatch": "*"}
        settings = self._filesystem.s3_additional_kwargs
        try:
            self._filesystem.call_s3("put_object", settings, Body=content, **self._place, **condition)
        except OSError as error:
            if _code(error) not in self._LOST:
                raise
            return False
        return True


class GcsObject:
    NO_SUCH_REVISION = "1"

    def __init__(self, filesystem: Any, path: str) -> None:
        self._filesystem = filesystem
        self._bucket, self._name = path.split("/", 1)

    def read(self) -> tuple[bytes | None, str | None]:
        try:
            headers, content = self._filesystem.call(
                "GET", "b/{}/o/{}", self._bucket, self._name, alt="media"
            )
        except FileNotFoundError:
            try:
                self._filesystem.call("GET", "b/{}/o", self._bucket, maxResults=1, prefix=self._name)
            except FileNotFoundError as error:
                raise _no_bucket() from error
            return None, None
        return content, headers["x-goog-generation"]

    def write_if(self, content: bytes, revision: object) -> bool:
        address = self._filesystem.base.replace("/storage/v1/", f"/upload/storage/v1/b/{self._bucket}/o")
        try:
            self._filesystem.call(
                "POST",
                address,
                uploadType="media",
                name=self._name,
                ifGenerationMatch=revision or "0",
                data=content,
            )
        except FileExistsError:
            return False
        return True


def revised_object(filesystem: Any, path: str) -> S3Object | GcsObject:
    return (S3Object if "s3" in filesystem.protocol else GcsObject)(filesystem, path)


def _code(error: OSError) -> str | None:
    code: str | None = (getattr(error.__cause__, "response", None) or {}).get("Error", {}).get("Code")
    return code


def _no_bucket() -> OSError:
    return OSError("there is no such bucket")
