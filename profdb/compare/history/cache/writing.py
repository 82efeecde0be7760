"""Making the batches that a store lacks."""

from collections.abc import Mapping

from profdb.compare.history.cache.encoding import current_version, decoded, encoded
from profdb.compare.history.cache.faults import optional
from profdb.compare.history.usual_steps import usual_steps
from profdb.compare.load.calls import Unit
from profdb.compare.load.metrics import TIME
from profdb.model.codes import Codes
from profdb.model.errors import QueryError
from profdb.query.session import Session
from profdb.store.derived import DerivedFiles
from profdb.store.manifest import RunRecord
from profdb.store.store import Store

# Bounds the memory that making a batch takes.
_BATCH_RUNS = 64


def renew_batches(store: Store, stored: Mapping[str, RunRecord], least_runs: int, most_runs: int) -> None:
    """For the newest runs that are in none. A batch goes if it is unreadable, or if one of its runs has gone."""
    files, session = DerivedFiles(store), Session(store, dict(stored))
    run_of = {record.key: run for run, record in session.records.items()}
    covered, version = set[str](), current_version(session)
    for name in files.names():
        if (batch := decoded(files.read(name), version)) and batch.entries.keys() <= run_of.keys():
            covered.update(batch.entries)
        else:
            files.delete(name)
    lacking = [run for key, run in run_of.items() if key not in covered][::-1][:most_runs]
    if len(lacking) < least_runs:
        return
    for first in range(0, len(lacking), _BATCH_RUNS):
        runs = lacking[first : first + _BATCH_RUNS]
        with optional("extended", QueryError):
            files.write(stored[runs[0]].key, _batch(session.narrowed(runs), version))


def _batch(session: Session, version: int) -> bytes:
    units: Codes[Unit] = Codes()
    steps = usual_steps(session, TIME, units)
    return encoded(
        version, {record.key: steps.get(run) for run, record in session.records.items()}, units.items
    )
