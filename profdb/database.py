"""The public interface. Each method sees one state of the store, and imports only what it needs."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date as Date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from profdb.errors import StoreError
from profdb.ingest.request import INPUT_PATTERN, IngestError, Outcome, ReadOptions, Request
from profdb.results import Presentation, Result
from profdb.selection import Runs, Tags, checked_tags, select_runs
from profdb.store.layout import Layout
from profdb.store.snapshot import snapshot
from profdb.text import utc_text

if TYPE_CHECKING:
    from profdb.session import Session

PathLike = str | os.PathLike[str]


class Database:
    """A store of runs. `runs` arguments take a name, a glob or several; `tags` narrows them."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().resolve()
        if self.path.is_file():
            raise StoreError(
                f"The store {path} is a file, and a store is a folder. If it is an archive, unpack it."
            )
        self._layout = Layout(self.path)

    def __repr__(self) -> str:
        return f"profdb.open({os.fspath(self.path)!r})"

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
            ReadOptions(reader, events, input_pattern),
        )
        outcomes = []
        for outcome in ingest(self._layout, request, jobs, scheduler, progress):
            on_outcome(outcome)
            outcomes.append(outcome)
        if any(outcome.failed for outcome in outcomes):
            raise IngestError(outcomes)
        return outcomes

    def runs(self, runs: Runs = None, *, tags: Tags = None) -> Result:
        """The stored runs, oldest first."""
        columns = "run, started_at, framework, device_type, steps, step_time_ps, tags"
        result = self.query(f"select {columns} from runs order by started_at, run", runs=runs, tags=tags)
        empty = f"The store {self.path} has no runs. Add some with `profdb ingest PATH`."
        result.presentation = Presentation(empty=empty, hide_unknown=True)
        return result

    def schema(self, view: str | None = None) -> Result:
        """The views, or one view's columns with their types and meanings."""
        from profdb.catalog.describe import describe_view, list_views

        return list_views() if view is None else describe_view(self._layout, view)

    def query(
        self, sql: str, params: Mapping[str, Any] | None = None, *, runs: Runs = None, tags: Tags = None
    ) -> Result:
        """Run SQL over the views. `$name` in it takes its value from `params`."""
        with self._session(runs, tags) as session:
            return session.query(sql, params)

    def report(
        self,
        name: PathLike | None = None,
        runs: Runs = None,
        *,
        tags: Tags = None,
        options: Mapping[str, Any] | None = None,
        **named_options: Any,
    ) -> Result:
        """Run a canned report, or the one in a file. Without a name, list the canned ones."""
        from profdb.catalog.describe import list_reports

        if name is None:
            return list_reports()
        with self._session(runs, tags) as session:
            return session.report(os.fspath(name), {**(options or {}), **named_options})

    def tag(
        self, runs: Runs, tags: Tags = None, *, unset: Iterable[str] = (), date: str | Date | None = None
    ) -> list[str]:
        """Set or unset tags, or set the date. Returns the runs' names."""
        from profdb import upkeep

        changes = dict.fromkeys([unset] if isinstance(unset, str) else unset) | checked_tags(tags)
        return upkeep.tag(self._layout, runs, changes, None if date is None else utc_text(date))

    def remove(self, runs: str | Iterable[str], *, tags: Tags = None, events_only: bool = False) -> list[str]:
        """Delete runs, or only their timelines, which no comparison needs. Returns their names."""
        from profdb import upkeep

        return upkeep.remove(self._layout, runs, tags, events_only)

    def vacuum(self, *, rebuild: bool = False) -> Result:
        """Clear leftovers, and return the missing or damaged files. `rebuild` restores a lost manifest."""
        from profdb import upkeep

        return upkeep.vacuum(self._layout, rebuild)

    @contextmanager
    def _session(self, runs: Runs = None, tags: Tags = None) -> Iterator["Session"]:
        from profdb.session import Session

        with snapshot(self._layout) as stored:
            yield Session(self._layout, select_runs(stored, runs, tags))
