"""When batches are made. Until then, an ingest needs neither DuckDB nor numpy for them."""

from profdb.compare.history.cache.faults import optional
from profdb.model.errors import StoreError
from profdb.store.derived import DerivedFiles
from profdb.store.store import Store

# Fewer runs are read quickly enough from their own tables.
LEAST_RUNS = 32
# How many earlier runs an ingest takes on, so that one new run in a long history is stored soon.
_BACKLOG = 256


def extend_history_cache(store: Store, new_runs: int) -> None:
    """A batch is named by its newest run, so the names alone show whether enough runs have come since."""
    if not new_runs:
        return
    with optional("extended", OSError, StoreError), store.snapshot() as stored:
        if len(stored) < LEAST_RUNS:
            return
        newest = {stored[run].key for run in list(stored)[-LEAST_RUNS:]}
        if newest.isdisjoint(DerivedFiles(store).names()):
            from profdb.compare.history.cache.writing import renew_batches

            renew_batches(store, stored, LEAST_RUNS, new_runs + _BACKLOG)


def renew_history_cache(store: Store) -> None:
    from profdb.compare.history.cache.writing import renew_batches

    with optional("renewed", OSError), store.snapshot() as stored:
        renew_batches(store, stored, LEAST_RUNS, len(stored))
