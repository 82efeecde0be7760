"""Checking and tidying a whole store."""

import filecmp
import posixpath
from typing import NamedTuple

from profdb.model.text import count
from profdb.model.units import size_text
from profdb.store import layout, parquet, sweep
from profdb.store.backend import Backend
from profdb.store.manifest import Manifest
from profdb.store.rebuild import Describe, rebuild, unlisted_files
from profdb.store.state import read_state
from profdb.store.store import Store

_WAITING_FOR_OTHERS = (
    "Some files stay while another command may use them: until it ends, or up to a day if it was killed on "
    "another machine."
)
_WAITING_A_DAY = "Replaced and unfinished files stay for a day, since another machine may still use them."


class Fault(NamedTuple):
    run: str | None
    file: str
    # `missing`, `damaged` or `unlisted`
    fault: str


def vacuum(store: Store, rebuild_with: Describe | None) -> tuple[list[Fault], list[str]]:
    """Returns the faults, and what to tell the user."""
    store.require_existing()
    backend = store.backend
    notes = rebuild(store, rebuild_with) if rebuild_with else []
    with store.writing():
        sizes, before = backend.clear_staging(), backend.sizes(layout.DATA_FILES)
        sweep.sweep(backend)
        manifest = read_state(backend).manifest
        sweep.refresh_copies(backend, manifest, manifest)
        unlisted = []
        for run, keys in _lastingly_unlisted(backend, manifest).items():
            if all(_is_copy(backend, key, manifest) for key in keys) and not backend.is_being_read():
                backend.delete(keys)
            else:
                unlisted += [Fault(run, key, "unlisted") for key in keys]
        sizes += [before[key] for key in before.keys() - backend.sizes(layout.DATA_FILES).keys()]
        notes.append(f"Cleared {count(len(sizes), 'leftover file')} ({size_text(sum(sizes))}).")
        if backend.sizes(layout.NOTE_FILES):
            notes.append(_WAITING_FOR_OTHERS if backend.sees_processes else _WAITING_A_DAY)
    if manifest.is_old:
        store.commit(Manifest.upgrade)
    with store.snapshot() as manifest:
        faults = [fault for run in manifest for fault in _faults(backend, run, manifest)]
    if faults:
        notes.append("Ingest the runs with missing or damaged files again with --replace, or remove them.")
    if unlisted and rebuild_with:
        notes.append("The unlisted files were kept. Delete them by hand if you do not need them.")
    elif unlisted:
        notes.append(
            "The unlisted files were kept, since they may be runs that the manifest has lost, as when one "
            "store is copied over another. `profdb vacuum --rebuild` brings those back."
        )
    return faults + unlisted, notes


def _lastingly_unlisted(backend: Backend, manifest: Manifest) -> dict[str, list[str]]:
    """A second look leaves out the files that another writer committed or dropped during the first."""
    first = unlisted_files(backend, manifest)
    second = unlisted_files(backend, read_state(backend).manifest) if first else {}
    return {run: [key for key in keys if key in first[run]] for run, keys in second.items() if run in first}


def _is_copy(backend: Backend, key: str, manifest: Manifest) -> bool:
    """Whether a listed file beside it has the same bytes."""
    names = manifest.files(layout.run_of(key)).get(key.partition("/")[0], [])
    listed = [posixpath.join(posixpath.dirname(key), name) for name in names]
    root = backend.fetch([key, *listed])
    return any((root / each).exists() and filecmp.cmp(root / key, root / each, False) for each in listed)


def _faults(backend: Backend, run: str, manifest: Manifest) -> list[Fault]:
    keys = layout.data_keys(run, manifest[run].files)
    backend.forget(keys)
    root, faults = backend.fetch(keys), []
    for key in keys:
        try:
            parquet.verify(root / key)
        except parquet.UNREADABLE:
            faults.append(Fault(run, key, "damaged" if (root / key).exists() else "missing"))
    backend.forget(keys)
    return faults
