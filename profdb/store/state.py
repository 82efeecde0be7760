"""One state of a store, and the states that it came from."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from profdb.store import layout
from profdb.store.backend import Backend
from profdb.store.manifest import LostManifestError, Manifest

# Far more commits than others make while one writer waits for a reply.
_KEPT_ANCESTORS = 100


@dataclass
class State:
    manifest: Manifest
    # As it is stored; empty where there is no store yet.
    content: bytes
    revision: object

    @cached_property
    def lineage(self) -> list[str]:
        """The digests of the last manifests, with this one's at the end."""
        return [*self.manifest.ancestors, digest(self.content)]

    def has_forgotten(self, earlier: "State") -> bool:
        """Whether the lineage no longer shows what came after an earlier state."""
        return len(self.lineage) > _KEPT_ANCESTORS and earlier.lineage[-1] not in self.lineage

    def next_content(self) -> bytes:
        """The manifest with its changes, as the one that follows this state."""
        return self.manifest.encode(self.lineage[-_KEPT_ANCESTORS:])


def read_state(backend: Backend) -> State:
    content, revision = backend.read_manifest()
    if content is None and backend.sizes(layout.RECORD_FILES):
        # The first writer may have come in between.
        content, revision = backend.read_manifest()
        if content is None:
            raise LostManifestError(f"{backend.location} has runs' files, but no manifest")
    manifest = Manifest() if content is None else Manifest.decode(content, backend.location)
    if manifest.is_old:
        from profdb.store.migration import migrate_on_reading

        migrate_on_reading(backend, manifest)
    return State(manifest, content or b"", revision)


def digest(manifest: bytes) -> str:
    return hashlib.sha256(manifest).hexdigest()[:32]
