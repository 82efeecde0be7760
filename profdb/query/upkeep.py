"""Changes to stored runs: tags, dates, removal and clean-up."""

from collections.abc import Mapping

from msgspec.structs import replace

from profdb.model.errors import StoreError
from profdb.model.schema import TIMELINE_TABLES
from profdb.model.tags import Tags
from profdb.model.text import count
from profdb.model.units import size_text
from profdb.query.results import Presentation, Result
from profdb.query.selection import Runs, select_runs
from profdb.store.commit import transaction
from profdb.store.layout import Layout


def tag(layout: Layout, runs: Runs, tags: Mapping[str, str | None], date: str | None) -> list[str]:
    _require_store(layout)
    with transaction(layout) as changes:
        chosen = select_runs(changes.manifest, runs)
        for run, record in chosen.items():
            user_tags = {**record.user_tags, **tags}
            changes.put(run, replace(record, user_tags=user_tags, user_date=date or record.user_date))
    return list(chosen)


def remove(layout: Layout, runs: Runs, tags: Tags, events_only: bool) -> list[str]:
    _require_store(layout)
    with transaction(layout) as changes:
        chosen = select_runs(changes.manifest, runs, tags)
        for run, record in chosen.items():
            if events_only:
                kept = {table: files for table, files in record.files.items() if table not in TIMELINE_TABLES}
                changes.put(run, replace(record, files=kept))
            else:
                changes.remove(run)
    return list(chosen)


def vacuum(layout: Layout, rebuild: bool) -> Result:
    from profdb.store.vacuum import Fault, clear_leftovers, find_faults, rebuild_manifest

    _require_store(layout)
    notes = []
    if rebuild:
        restored = rebuild_manifest(layout)
        notes.append("The manifest is sound." if restored is None else f"Restored {count(restored, 'run')}.")
    sizes, waited = clear_leftovers(layout)
    notes.append(f"Cleared {count(len(sizes), 'leftover file')} ({size_text(sum(sizes))}).")
    if waited:
        notes.append("A query is running, so files that it may hold stay until it ends.")
    if faults := find_faults(layout):
        notes.append("Ingest these runs again with --replace, or remove them.")
    return Result(Fault._fields, faults, Presentation(notes, empty="Every stored file is whole."))


def _require_store(layout: Layout) -> None:
    if not layout.manifest.exists() and not layout.private.exists():
        raise StoreError(f"There is no store at {layout.root}. `profdb ingest PATH` creates one.")
