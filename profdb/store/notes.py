"""The note that a commit writes first, so that whatever a crash leaves behind is found again."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from profdb.store import layout, owners
from profdb.store.backend import Backend
from profdb.store.manifest import UNDECODABLE


class Note(msgspec.Struct):
    """By run, the keys of the files that a commit adds and of those that it drops."""

    files: dict[str, list[str]]
    # The digests of the manifest before and after. In a manifest that comes from either, the files that it
    # does not list are waste. Without digests, that has been established, and the files only wait for readers.
    manifests: list[str] = []


def new_note_key() -> str:
    return f"{layout.NOTES}/{owners.new_name()}.json"


def read_notes(backend: Backend, keys: Iterable[str]) -> Iterator[tuple[str, Note]]:
    for key in keys:
        note = Note({})
        with suppress(*UNDECODABLE):
            note = msgspec.json.decode(backend.read(key) or b"", type=Note)
        yield key, note


def write_note(backend: Backend, key: str, note: Note) -> None:
    backend.write(key, msgspec.json.encode(note))
