"""What a store needs from the place where it lies."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

# After this, a writer on another machine is taken for dead.
GRACE_SECONDS = 24 * 3600


class Backend(Protocol):
    """Objects under the keys of `layout`. Each appears whole or not at all, and faults are OSErrors."""

    # As the user would write it.
    location: str
    # Whether it can tell that a reader or a writer is at work. If not, clean-up goes by age alone.
    sees_processes: bool

    def read(self, key: str) -> bytes | None: ...

    def write(self, key: str, content: bytes) -> None: ...

    def delete(self, keys: Iterable[str]) -> None:
        """Keys that do not exist are passed over."""

    def sizes(self, pattern: str) -> dict[str, int]:
        """The size of each object whose key matches a glob."""

    def put(self, staged: Mapping[str, Path]) -> None:
        """Take files out of staging, and keep them durably under these keys."""

    def fetch(self, keys: Iterable[str]) -> Path:
        """A local folder that has these objects, as far as they exist, under their keys."""

    def is_remote(self, key: str) -> bool:
        """Whether `fetch` would have to download this data file."""

    def forget(self, keys: Iterable[str]) -> None:
        """Drop any local copies."""

    def read_manifest(self) -> tuple[bytes | None, object]:
        """Its content, and a revision to hand to `swap_manifest`."""

    def swap_manifest(self, content: bytes, revision: object) -> bool:
        """Writes only if the manifest is still at this revision. False may also mean that a reply was lost."""

    def staging(self) -> AbstractContextManager[Path]:
        """A local folder for new files, which goes when the block ends."""

    def clear_staging(self) -> list[int]:
        """Delete what dead writers staged. Returns the files' sizes."""

    def reading(self) -> AbstractContextManager[None]:
        """Encloses a reader's use of one manifest."""

    def writing(self) -> AbstractContextManager[None]:
        """Encloses a commit or a clean-up. Writers on other machines may be at work all the same."""

    def is_being_read(self) -> bool: ...

    def is_being_written(self) -> bool: ...

    def idle_notes(self) -> list[str]:
        """The keys of the notes that clean-up may act on, since their commits are over."""
