"""One commit: a note, then the new files, then the swap of the manifest. A lost swap is tried again."""

import errno
import posixpath
import random
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from profdb.model.errors import StoreError
from profdb.store import layout, sweep
from profdb.store.backend import GRACE_SECONDS, Backend
from profdb.store.manifest import Manifest
from profdb.store.notes import Note, new_note_key, write_note
from profdb.store.state import State, digest, read_state

T = TypeVar("T")

# Writers that lose a swap wait at random, so that they do not meet again. The limit doubles each time.
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.1, 2.0


class Commit:
    def __init__(self, backend: Backend, staging: Path | None) -> None:
        self._backend, self._staging = backend, staging
        self._began = time.time()
        # The attempts share a note, since one that lost may have placed files which the last does not want.
        self._note_key = new_note_key()
        self._noted: dict[str, set[str]] = {}
        self._placed: set[str] = set()
        self._is_sent = False
        self._took_copies = False

    def apply(self, change: Callable[[Manifest], T]) -> T:
        sweep.tidy(self._backend)
        try:
            return self._until_saved(change)
        finally:
            if self._noted:
                sweep.tidy(self._backend, self._note_key)
            if self._took_copies:
                with suppress(OSError):
                    manifest = read_state(self._backend).manifest
                    sweep.refresh_copies(self._backend, manifest, manifest)

    def _until_saved(self, change: Callable[[Manifest], T]) -> T:
        state, wait_seconds = read_state(self._backend), _FIRST_WAIT_SECONDS
        while True:
            state.manifest.upgrade()
            result = change(state.manifest)
            if state.content and not state.manifest.changed:
                return result
            content, fault = state.next_content(), None
            try:
                if self._save(state, content):
                    return result
            except OSError as error:
                if not self._is_sent:
                    raise
                fault = error
            time.sleep(random.uniform(0, wait_seconds))
            wait_seconds = min(2 * wait_seconds, _LONGEST_WAIT_SECONDS)
            # Where a reply is lost, the client fails, or writes again and loses against itself.
            state = self._state_after(state)
            if digest(content) in state.lineage:
                return result
            if fault:
                raise fault

    def _state_after(self, earlier: State) -> State:
        """One that shows whether the swap from `earlier` was made."""
        with suppress(OSError):
            state = read_state(self._backend)
            if not state.has_forgotten(earlier):
                return state
        raise StoreError(
            f"The store {self._backend.location} did not confirm the change, so it was made whole or not at "
            "all. `profdb runs` shows which."
        )

    def _save(self, state: State, content: bytes) -> bool:
        manifest = state.manifest
        before = {run: set(layout.data_keys(run, files)) for run, files in manifest.changed.items()}
        after = {run: set(layout.data_keys(run, manifest.files(run))) for run in before}
        added = {key for run in before for key in after[run] - before[run]}
        dropped = [key for run in before for key in before[run] - after[run] if layout.is_data_key(key)]
        for run in before:
            self._noted.setdefault(run, set()).update(before[run] ^ after[run])
        try:
            return self._swap(state, content, added)
        except OSError as error:
            if added or not dropped or not _is_full(error):
                raise
        return self._swap_on_full_disk(state, content, dropped)

    def _swap(self, state: State, content: bytes, added: set[str]) -> bool:
        if self._noted:
            files = {run: sorted(keys) for run, keys in self._noted.items()}
            write_note(self._backend, self._note_key, Note(files, [state.lineage[-1], digest(content)]))
        if self._staging:
            self._backend.put({key: self._staging / posixpath.basename(key) for key in added - self._placed})
            self._placed.update(added)
        if time.time() - self._began > GRACE_SECONDS / 2:
            raise OSError("the commit took so long that another command may have cleared its files")
        self._is_sent = True
        return self._backend.swap_manifest(content, state.revision)

    def _swap_on_full_disk(self, state: State, content: bytes, dropped: list[str]) -> bool:
        """A removal is how a user makes room, so it borrows the room that its own manifest needs."""
        self._took_copies = True
        for keys in (self._backend.sizes(layout.COPY_FILES), dropped):
            self._backend.delete(keys)
            try:
                return self._swap(state, content, set())
            except OSError as error:
                if not _is_full(error):
                    raise
        raise StoreError(
            f"The files were deleted, but the store {self._backend.location} still has no room for its "
            "manifest. Free more space, and run this command again."
        )


def _is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)
