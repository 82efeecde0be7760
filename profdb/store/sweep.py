"""Deleting what commits leave behind. Callers are inside the backend's `writing`.

That the manifest does not list a file proves nothing, since another store's manifest may have been copied
over it. So a file goes only if a commit's note names it too.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from profdb.store import layout
from profdb.store.backend import Backend
from profdb.store.manifest import UNDECODABLE, Manifest, lone_entry


class Note(msgspec.Struct):
    """Written before a commit: by run, the keys of the files that it adds and of those that it drops."""

    files: dict[str, list[str]]
    # The digests of the manifest before and after. While the store is at either, the files that it does
    # not list are waste. Without digests, that has been established, and the files only wait for readers.
    manifests: list[str] = []


def digest(manifest: bytes) -> str:
    return hashlib.sha256(manifest).hexdigest()[:32]


def sweep(backend: Backend, current: Manifest, content: bytes, own_note: str | None = None) -> None:
    """`content` is the current manifest as it is stored, and `own_note` is of the commit that wrote it."""
    idle = backend.idle_notes()
    for key, note in notes(backend, filter(None, dict.fromkeys([*idle, own_note]))):
        # Without locks, the store has moved on long before a dead writer's note is idle.
        if note.manifests and digest(content) not in note.manifests and backend.has_locks:
            backend.delete([key])
            continue
        waste = {run: _unlisted(keys, current, run) for run, keys in note.files.items()}
        # A reader that starts after this test reads the current manifest, so it is safe too.
        waits = any(waste.values()) and (key not in idle or backend.is_being_read())
        if not waits:
            backend.delete(each for keys in waste.values() for each in keys)
        if note.manifests:
            refresh_copies(backend, current, waste)
        if not waits:
            backend.delete([key])
        elif note.manifests:
            backend.write(key, msgspec.json.encode(Note(waste)))


def notes(backend: Backend, keys: Iterable[str]) -> Iterator[tuple[str, Note]]:
    for key in keys:
        note = Note({})
        with suppress(*UNDECODABLE):
            note = msgspec.json.decode(backend.read(key) or b"", type=Note)
        yield key, note


def refresh_copies(backend: Backend, current: Manifest, runs: Iterable[str]) -> None:
    for run in runs:
        key = layout.copy_key(run)
        if run not in current:
            backend.delete([key])
        elif backend.read(key) != (content := lone_entry(run, current.entries[run])):
            backend.write(key, content)


def _unlisted(keys: list[str], current: Manifest, run: str) -> list[str]:
    listed = set(layout.data_keys(run, current.files(run))) if keys else set()
    # A store may come from anywhere, so its notes must not lead outside it.
    return [key for key in keys if key not in listed and layout.is_data_key(key)]
