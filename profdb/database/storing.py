"""The methods that add, change and remove runs."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date as Date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from profdb.capture.plan import MAX_WINDOWS, SKIP, STEPS, Plan
from profdb.compare.history.cache.upkeep import extend_history_cache, renew_history_cache
from profdb.database.base import Base, PathLike
from profdb.ingest.request import INPUT_PATTERN, IngestError, Outcome, ReadOptions, Request
from profdb.model.errors import ProfdbError
from profdb.model.tags import Tags, checked_tags
from profdb.model.text import storable, utc_text
from profdb.query.results import Result
from profdb.query.selection import Runs, select_runs
from profdb.render.presentation import Presentation
from profdb.store import upkeep
from profdb.store.store import Store, place_of

if TYPE_CHECKING:
    from profdb.record.recording import Recording


class Storing(Base):
    def ingest(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        run: str | None = None,
        tags: Tags = None,
        date: str | Date | None = None,
        replace: bool = False,
        reader: str | None = None,
        events: bool = True,
        input_pattern: str = INPUT_PATTERN,
        step_pattern: str | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: Callable[[int, int], None] = lambda done_bytes, all_bytes: None,
        on_outcome: Callable[[Outcome], None] = lambda outcome: None,
    ) -> list[Outcome]:
        """Store each path as one run. Bad input raises `IngestError`, after all the rest is stored."""
        from profdb.ingest.runner import ingest

        request = Request(
            [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)],
            run,
            checked_tags(tags),
            None if date is None else utc_text(date),
            replace,
            ReadOptions(reader, events, input_pattern, step_pattern),
        )
        return self._reported(ingest(self._store, request, jobs, scheduler, progress), on_outcome)

    def record(
        self,
        command: Sequence[PathLike],
        *,
        run: str | None = None,
        steps: int = STEPS,
        skip: int = SKIP,
        stop: bool = False,
        stop_after: int | None = None,
        step_at: str | None = None,
        every: int | None = None,
        max_windows: int = MAX_WINDOWS,
        lines: bool = True,
        keep: PathLike | None = None,
        tags: Tags = None,
        replace: bool = False,
        events: bool = True,
        environment: Mapping[str, str] | None = None,
        on_message: Callable[[str], None] = lambda message: None,
    ) -> "Recording":
        """Run a command, profile some steps, and store them. Gives its `status`, `outcome` and `step_times_ps`."""
        from profdb.record.recording import new_name, record

        with self._store.snapshot() as stored:
            run = new_name(run, stored, replace)
        tags = checked_tags(tags)

        def store(folder: Path, is_first: bool) -> list[Outcome]:
            return self.ingest(
                folder, run=run, tags=tags, replace=replace and is_first, events=events, jobs=1
            )

        plan = Plan(
            steps=steps,
            skip=skip,
            stop=stop,
            stop_after=stop_after,
            step_at=step_at,
            every=every,
            max_windows=max_windows,
            lines=lines,
        )
        return record([os.fspath(word) for word in command], plan, keep, environment, store, on_message)

    def merge(
        self,
        other: PathLike,
        runs: Runs = None,
        *,
        tags: Tags = None,
        prefix: str = "",
        replace: bool = False,
        on_outcome: Callable[[Outcome], None] = lambda outcome: None,
    ) -> list[Outcome]:
        """Copy another store's runs. Clashing names raise `IngestError`, after all the rest is copied."""
        from profdb.store.merging import merge

        source = Store.at(place_of(other))
        if source.location == self._store.location:
            raise ProfdbError(f"{source.location} is this store. Name another, or give --store.")
        source.require_existing()
        with source.snapshot() as theirs:
            names = {run: storable(prefix) + run for run in select_runs(theirs, runs, tags)}
            merged = merge(self._store, source, theirs, names, replace)
            return self._reported((Outcome(*each) for each in merged), on_outcome)

    def formats(self) -> Result:
        """The formats that `ingest` reads, those of installed plug-ins included."""
        from profdb.readers.registry import all_readers

        rows = sorted((name, reader.description) for name, reader in all_readers().items())
        return Result(["format", "description"], rows, Presentation(wrapped="description"))

    def tag(
        self, runs: Runs, tags: Tags = None, *, unset: Iterable[str] = (), date: str | Date | None = None
    ) -> list[str]:
        """Set or unset tags, or set the date. Returns the runs' names."""
        changes = dict.fromkeys([unset] if isinstance(unset, str) else unset) | checked_tags(tags)
        return upkeep.tag(
            self._store, partial(select_runs, runs=runs), changes, None if date is None else utc_text(date)
        )

    def remove(self, runs: str | Iterable[str], *, tags: Tags = None, events_only: bool = False) -> list[str]:
        """Delete runs, or only their timelines, which no comparison needs. Returns their names."""
        return upkeep.remove(self._store, partial(select_runs, runs=runs, tags=tags), events_only)

    def vacuum(self, *, rebuild: bool = False) -> Result:
        """Clear leftovers, and return the faulty files. `rebuild` brings back runs that the manifest lost."""
        from profdb.ingest.combine.summary import record_of_files
        from profdb.store.vacuum import Fault, vacuum

        faults, notes = vacuum(self._store, record_of_files if rebuild else None)
        renew_history_cache(self._store)
        return Result(Fault._fields, faults, Presentation(notes, empty="Every stored file is whole."))

    def _reported(self, coming: Iterable[Outcome], on_outcome: Callable[[Outcome], None]) -> list[Outcome]:
        outcomes = []
        for outcome in coming:
            on_outcome(outcome)
            outcomes.append(outcome)
        extend_history_cache(
            self._store, sum(outcome.status in ("stored", "replaced") for outcome in outcomes)
        )
        if any(outcome.failed for outcome in outcomes):
            raise IngestError(outcomes)
        return outcomes
