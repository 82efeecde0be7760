"""The usual steps of a session's runs: from the store's batches, and for the other runs from their tables."""

from profdb.compare.history.cache.encoding import StepDecoder, current_version, decoded
from profdb.compare.history.cache.faults import optional
from profdb.compare.history.cache.upkeep import LEAST_RUNS
from profdb.compare.history.usual_steps import UsualStep, usual_steps
from profdb.compare.load.calls import Unit
from profdb.compare.load.metrics import TIME, Metric
from profdb.model.codes import Codes
from profdb.query.session import Session
from profdb.store.derived import DerivedFiles


class HistoryCache:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.units: Codes[Unit] = Codes()

    def usual_steps(self, metric: Metric) -> dict[str, UsualStep]:
        cached: dict[str, UsualStep | None] = {}
        if metric == TIME and len(self.session.records) >= LEAST_RUNS:
            with optional("read", OSError):
                cached = self._from_batches()
        rest = [run for run in self.session.records if run not in cached]
        read = usual_steps(self.session.over(rest), metric, self.units) if rest else {}
        return {run: step for run, step in cached.items() if step} | read

    def _from_batches(self) -> dict[str, UsualStep | None]:
        files, decoder = DerivedFiles(self.session.store), StepDecoder(self.units)
        version, steps = current_version(self.session), dict[str, UsualStep | None]()
        run_of = {record.key: run for run, record in self.session.records.items()}
        for batch in filter(None, (decoded(files.read(name), version) for name in files.names())):
            steps |= {
                run_of[key]: step
                for key, step in decoder.steps(batch, [key for key in batch.entries if key in run_of])
            }
        return steps
