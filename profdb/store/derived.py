"""Files that only save time. They lie outside the manifest, and a store without them gives the same answers."""

import zlib

from profdb.store import layout
from profdb.store.store import Store

_FOLDER, _SUFFIX = f"{layout.PRIVATE}/history", ".bin"
_CHECKSUM_BYTES = 4


class DerivedFiles:
    """Faults of the store are OSErrors."""

    def __init__(self, store: Store) -> None:
        self._backend = store.backend

    def names(self) -> list[str]:
        keys = self._backend.sizes(_key("*"))
        return sorted(key.removeprefix(f"{_FOLDER}/").removesuffix(_SUFFIX) for key in keys)

    def read(self, name: str) -> memoryview | None:
        """None if the file is gone or damaged."""
        stored = memoryview(self._backend.read(_key(name)) or b"")
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return content if checksum == _checksum(content) else None

    def write(self, name: str, content: bytes) -> None:
        with self._backend.writing():
            self._backend.write(_key(name), _checksum(content) + content)

    def delete(self, name: str) -> None:
        self._backend.delete([_key(name)])


def _key(name: str) -> str:
    return f"{_FOLDER}/{name}{_SUFFIX}"


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
