"""The methods that list, query and report."""

import os
from collections.abc import Mapping
from typing import Any

from profdb.database.base import Base, PathLike
from profdb.model.tags import Tags
from profdb.query.results import Result
from profdb.query.selection import Runs, latest_run
from profdb.render.presentation import Presentation


class Reading(Base):
    def runs(self, runs: Runs = None, *, tags: Tags = None) -> Result:
        """The stored runs, oldest first."""
        columns = "run, started_at, framework, device_type, steps, step_time_ps, tags"
        result = self.query(f"select {columns} from runs order by started_at, run", runs=runs, tags=tags)
        empty = f"The store {self.path} has no runs. Add some with `profdb ingest PATH`."
        result.presentation = Presentation(empty=empty, hide_unknown=True)
        return result

    def schema(self, view: str | None = None) -> Result:
        """The views, or one view's columns with their types and meanings."""
        from profdb.query.describe import describe_view, list_views

        return list_views() if view is None else describe_view(self._store, view)

    def query(
        self, sql: str, params: Mapping[str, Any] | None = None, *, runs: Runs = None, tags: Tags = None
    ) -> Result:
        """Run SQL over the views. `$name` in it takes its value from `params`."""
        from profdb.query.coverage import coverage_notes

        with self._session(runs, tags) as session:
            result = session.query(sql, params)
            result.notes.extend(coverage_notes(session))
            return result

    def report(
        self,
        name: PathLike | None = None,
        runs: Runs = None,
        *,
        tags: Tags = None,
        options: Mapping[str, Any] | None = None,
        **named_options: Any,
    ) -> Result:
        """Run a canned report, one of the store's `queries` folder, or a file's. Without a name, list them."""
        from profdb.query.describe import list_reports
        from profdb.query.reports import run_report

        teams = self._store.query_files()
        if name is None:
            return list_reports(teams)
        with self._session(runs, tags) as session:
            return run_report(session, os.fspath(name), {**(options or {}), **named_options}, teams)

    def report_options(self, name: PathLike) -> Result:
        """A report's own options, with their defaults and meanings."""
        from profdb.query.describe import describe_report
        from profdb.query.reports import find_report

        return describe_report(find_report(os.fspath(name), self._store.query_files()))

    def advise(self, run: str) -> Result:
        """What slows a run down, the largest possible saving first. A glob picks its latest run."""
        from profdb.diagnose.advice import advise
        from profdb.query.session import Session

        with self._store.snapshot() as stored:
            run = latest_run(stored, run)
            return advise(Session(self._store, {run: stored[run]}).over([run]), run)
