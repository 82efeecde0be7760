"""Changes to stored runs: tags, dates and removal."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from profdb.model.schema import TIMELINE_TABLES
from profdb.store.manifest import Manifest, RunRecord
from profdb.store.store import Store

# Picks runs from the manifest that a commit starts from.
Choice = Callable[[Manifest], Mapping[str, RunRecord]]


def tag(store: Store, choose: Choice, tags: Mapping[str, str | None], date: str | None) -> list[str]:
    return _change(store, choose, lambda record: record.with_users(record, tags, date))


def remove(store: Store, choose: Choice, events_only: bool) -> list[str]:
    def without_timeline(record: RunRecord) -> RunRecord:
        kept = {table: names for table, names in record.files.items() if table not in TIMELINE_TABLES}
        return replace(record, files=kept)

    return _change(store, choose, without_timeline if events_only else lambda record: None)


def _change(store: Store, choose: Choice, changed: Callable[[RunRecord], RunRecord | None]) -> list[str]:
    def change(manifest: Manifest) -> list[str]:
        chosen = choose(manifest)
        for run, record in chosen.items():
            if new := changed(record):
                manifest[run] = new
            else:
                del manifest[run]
        return list(chosen)

    store.require_existing()
    return store.commit(change)
