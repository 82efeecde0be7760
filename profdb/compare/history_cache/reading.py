"""The cache of a session's runs: from the store's batches, and for the other runs from their tables."""

from functools import cached_property

import numpy as np

from profdb.compare.figures import RunFigures, run_figures
from profdb.compare.history_cache.digests import work_digests
from profdb.compare.history_cache.encoding import StepDecoder, current_version, decoded
from profdb.compare.history_cache.faults import optional
from profdb.compare.history_cache.upkeep import LEAST_RUNS
from profdb.compare.metrics import TIME, Metric
from profdb.compare.naming import Unit
from profdb.compare.usual_steps import UsualStep, usual_steps
from profdb.model.codes import Codes
from profdb.query.session import Session
from profdb.store.derived import DerivedFiles


class HistoryCache:
    """All by run."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.units: Codes[Unit] = Codes()
        self._figures: dict[str, RunFigures] = {}
        self._digests: dict[str, float | None] = {}
        self._steps: dict[str, UsualStep] = {}
        if len(session.records) >= LEAST_RUNS:
            with optional("read", OSError):
                self._read_batches()
        rest = [run for run in session.records if run not in self._figures]
        self._rest = session.narrowed(rest) if rest else None

    def usual_steps(self, metric: Metric) -> dict[str, UsualStep]:
        if metric != TIME:
            return usual_steps(self.session, metric, self.units)
        return self._steps | (usual_steps(self._rest, TIME, self.units) if self._rest else {})

    @cached_property
    def figures(self) -> dict[str, RunFigures]:
        return self._figures | (run_figures(self._rest) if self._rest else {})

    @cached_property
    def digests(self) -> dict[str, float | None]:
        return self._digests | (work_digests(self._rest) if self._rest else {})

    def _read_batches(self) -> None:
        files, decoder = DerivedFiles(self.session.store), StepDecoder(self.units)
        version = current_version(self.session)
        run_of = {record.key: run for run, record in self.session.records.items()}
        for batch in filter(None, (decoded(files.read(name), version) for name in files.names())):
            keys = [key for key in batch.entries if key in run_of]
            for key in keys:
                self._figures[run_of[key]] = RunFigures(*np.array(batch.entries[key].figures))
                self._digests[run_of[key]] = batch.entries[key].digest
            self._steps |= {run_of[key]: step for key, step in decoder.steps(batch, keys)}
