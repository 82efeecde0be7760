"""Reading an object with its revision, and writing it on a condition, in S3 and in Google Cloud Storage.

s3fs and gcsfs stand on the clouds' own libraries, and so find every kind of credentials that the clouds' tools do.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from profdb.model.errors import ProfdbError, StoreError

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
# What aiohttp and botocore raise for a reply that ends early.
_CUT_REPLIES = ("ClientPayloadError", "IncompleteReadError", "ResponseStreamingError")


@contextmanager
def connected(url: str) -> Iterator[tuple[Any, str]]:
    """fsspec's file system, and the path in it. In the block, every fault of the client is an OSError."""
    scheme = url.partition(":")[0]
    if scheme not in _EXTRAS:
        raise ProfdbError(f"Cannot read {url}: profdb reads local paths, s3:// and gs://.")
    try:
        import fsspec

        yield fsspec.url_to_fs(url, use_listings_cache=False)
    except ImportError as error:
        raise ProfdbError(
            f"Reading {scheme}:// needs the {_EXTRAS[scheme]} extra: {_install(_EXTRAS[scheme])}"
        ) from error
    except (OSError, ProfdbError):
        raise
    except Exception as error:
        # Each cloud client has exceptions of its own.
        is_cut = any(kind.__name__ in _CUT_REPLIES for kind in type(error).__mro__)
        raise OSError("the download broke off" if is_cut else f"{type(error).__name__}: {error}") from error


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
        # s3fs silently drops the conditions that botocore does not know.
        request = self._filesystem.s3.meta.service_model.operation_model("PutObject").input_shape
        if "IfMatch" not in request.members:
            raise _too_old("botocore", "s3")
        condition = {"IfMatch": revision} if revision else {"IfNoneMatch": "*"}
        try:
            self._filesystem.call_s3("put_object", Body=content, **self._place, **condition)
        except OSError as error:
            if _code(error) not in self._LOST:
                raise
            return False
        return True


class GcsObject:
    NO_SUCH_REVISION = "1"

    def __init__(self, filesystem: Any, path: str) -> None:
        self._filesystem = filesystem
        self._path = path

    def read(self) -> tuple[bytes | None, str | None]:
        """The revision comes first, so that a write in between can only make a later condition fail."""
        with suppress(FileNotFoundError):
            revision = self._filesystem.info(self._path).get("generation")
            return self._filesystem.cat_file(self._path), revision
        bucket, name = self._path.split("/", 1)
        try:
            self._filesystem.ls(bucket, prefix=name)
        except FileNotFoundError as error:
            raise _no_bucket() from error
        return None, None

    def write_if(self, content: bytes, revision: object) -> bool:
        try:
            from gcsfs.retry import GenerationMismatchError
        except ImportError:
            raise _too_old("gcsfs", "gcs") from None
        try:
            self._filesystem.pipe_file(self._path, content, if_generation_match=int(str(revision or 0)))
        except (FileExistsError, GenerationMismatchError):
            return False
        return True


def revised_object(filesystem: Any, path: str) -> S3Object | GcsObject:
    return (S3Object if "s3" in filesystem.protocol else GcsObject)(filesystem, path)


def _code(error: OSError) -> str | None:
    code: str | None = (getattr(error.__cause__, "response", None) or {}).get("Error", {}).get("Code")
    return code


def _no_bucket() -> OSError:
    return OSError("there is no such bucket")


def _too_old(package: str, extra: str) -> StoreError:
    return StoreError(f"The installed {package} is too old to commit to a bucket safely: {_install(extra)}")


def _install(extra: str) -> str:
    return f'run `pip install ".[{extra}]"` in the profdb checkout.'
