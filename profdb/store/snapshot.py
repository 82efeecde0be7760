"""A reader's hold on one state of the store."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from profdb.model.errors import StoreError
from profdb.store import locks, manifest
from profdb.store.layout import Layout
from profdb.store.manifest import Manifest
from profdb.store.sweep import sweep


@contextmanager
def snapshot(layout: Layout) -> Iterator[Manifest]:
    """The current manifest. No file that it names is deleted inside the block."""
    with locks.shared(layout.readers_lock):
        try:
            current = manifest.load(layout)
        except OSError as error:
            raise StoreError(f"Cannot read the store {layout.root}: {error.strerror}.") from error
        yield current
    # Writers leave replaced files to the last reader. A read-only store keeps them.
    with suppress(OSError, StoreError):
        if any(layout.unswept.glob("*.json")) and locks.is_free(layout.writers_lock):
            with locks.exclusive(layout.writers_lock):
                sweep(layout, manifest.load(layout))
