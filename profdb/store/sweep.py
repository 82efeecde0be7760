"""Deleting what commits leave behind. Other writers may be at work meanwhile.

That the manifest does not list a file proves nothing, since another store's manifest may have been copied
over it. So a file goes only if a commit's note names it too.
"""

from collections.abc import Iterable
from contextlib import suppress

from profdb.store import layout
from profdb.store.backend import Backend
from profdb.store.manifest import Manifest
from profdb.store.notes import Note, read_notes, write_note
from profdb.store.state import read_state


def tidy(backend: Backend, own_note: str | None = None) -> None:
    # A commit stands even if tidying fails; its note stays for the next command.
    with suppress(OSError):
        backend.clear_staging()
        sweep(backend, own_note)


def sweep(backend: Backend, own_note: str | None = None) -> None:
    """`own_note` is of the commit that the caller has just ended."""
    idle = backend.idle_notes()
    if not (idle or own_note):
        return
    # Read only now, so that it shows all that the writers of these notes have committed.
    state = read_state(backend)
    for key, note in read_notes(backend, filter(None, dict.fromkeys([*idle, own_note]))):
        is_of_other_store = (
            key != own_note and note.manifests and set(note.manifests).isdisjoint(state.lineage)
        )
        # In a bucket, the lineage may have moved on in the day that a note takes to become idle.
        if is_of_other_store and backend.sees_processes:
            backend.delete([key])
            continue
        waste = {run: _unlisted(keys, state.manifest, run) for run, keys in note.files.items()}
        may_have_unseen_readers = not backend.sees_processes and key not in idle
        # A reader that starts after this test reads a manifest without the waste, so it is safe too.
        waits = any(waste.values()) and (may_have_unseen_readers or backend.is_being_read())
        if not waits:
            backend.delete(each for keys in waste.values() for each in keys)
        if note.manifests:
            refresh_copies(backend, state.manifest, waste)
        if not waits:
            backend.delete([key])
        elif note.manifests:
            write_note(backend, key, Note(waste))


def refresh_copies(backend: Backend, current: Manifest, runs: Iterable[str]) -> None:
    for run in runs:
        key = layout.copy_key(run)
        if run not in current:
            backend.delete([key])
        elif backend.read(key) != (content := current.lone_entry(run)):
            backend.write(key, content)


def _unlisted(keys: list[str], current: Manifest, run: str) -> list[str]:
    listed = set(layout.data_keys(run, current.files(run))) if keys else set()
    # A store may come from anywhere, so its notes must not lead outside it.
    return [key for key in keys if key not in listed and layout.is_data_key(key)]
