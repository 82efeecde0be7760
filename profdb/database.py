"""The public interface. Each method sees one state of the store, and imports only what it needs."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date as Date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from profdb.capture.plan import SKIP, STEPS
from profdb.compare.baseline import ACCEPTED, choose_baseline
from profdb.compare.thresholds import DIFF_MIN_SHARE, MIN_EFFECT, MIN_RUNS, MIN_SHARE, Thresholds
from profdb.ingest.request import INPUT_PATTERN, IngestError, Outcome, ReadOptions, Request
from profdb.model.errors import ProfdbError
from profdb.model.tags import Tags, checked_tags
from profdb.model.text import storable, utc_text
from profdb.query.results import Presentation, Result
from profdb.query.selection import Runs, diff_sides, latest_run, one_run, select_runs
from profdb.store import upkeep
from profdb.store.store import Store, place_of

if TYPE_CHECKING:
    from profdb.compare.check import Check
    from profdb.compare.diff import Diff
    from profdb.ingest.recording import Recording
    from profdb.query.session import Session
    from profdb.web.server import Server

PathLike = str | os.PathLike[str]
HOST, PORT, QUERY_SECONDS = "127.0.0.1", 8470, 10


class Database:
    """A store of runs. `runs` arguments take a name, a glob or several; `tags` narrows them."""

    def __init__(self, path: PathLike) -> None:
        # A `Path`, or a bucket's URL.
        self.path = place_of(path)
        self._store = Store.at(self.path)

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
        return _reported(ingest(self._store, request, jobs, scheduler, progress), on_outcome)

    def record(
        self,
        command: Sequence[PathLike],
        *,
        run: str | None = None,
        steps: int = STEPS,
        skip: int = SKIP,
        stop: bool = False,
        keep: PathLike | None = None,
        tags: Tags = None,
        replace: bool = False,
        events: bool = True,
        environment: Mapping[str, str] | None = None,
        on_message: Callable[[str], None] = lambda message: None,
    ) -> "Recording":
        """Run a training command, profile some of its steps, and store them. Gives its `status` and `outcome`."""
        from profdb.ingest.recording import new_name, record

        with self._store.snapshot() as stored:
            run = new_name(run, stored, replace)
        store = partial(self.ingest, run=run, tags=checked_tags(tags), replace=replace, events=events, jobs=1)
        return record(
            [os.fspath(word) for word in command], steps, skip, stop, keep, environment, store, on_message
        )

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
            return _reported((Outcome(*each) for each in merged), on_outcome)

    def exists(self) -> bool:
        """Whether anything was ever stored here."""
        return self._store.exists()

    def formats(self) -> Result:
        """The formats that `ingest` reads, those of installed plug-ins included."""
        from profdb.readers.registry import all_readers

        rows = sorted((name, reader.description) for name, reader in all_readers().items())
        return Result(["format", "description"], rows, Presentation(wrapped="description"))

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
            return advise(Session(self._store, {run: stored[run]}), run)

    def diff(
        self,
        base: str | Iterable[str],
        new: str | Iterable[str],
        *,
        by: str = "op",
        depth: int | None = None,
        metric: str | None = None,
        min_effect: float | str = MIN_EFFECT,
        min_share: float | str = DIFF_MIN_SHARE,
        tags: Tags = None,
        group: bool = False,
    ) -> "Diff":
        """What changed, the largest real growth first.

        A side is a run, a list of runs, or `KEY=VALUE` for all with a tag. A glob picks its latest run,
        or with `group` all of them.
        """
        from profdb.compare.diff import diff
        from profdb.query.session import Session

        thresholds = Thresholds.parse(min_effect, min_share)
        with self._store.snapshot() as stored:
            earlier, later = diff_sides(stored, base, new, tags, group)
            session = Session(self._store, select_runs(stored, [*earlier, *later]))
            return diff(session, earlier, later, by, depth, metric, thresholds)

    def trend(
        self,
        runs: Runs = None,
        *,
        metric: str | None = None,
        op: str | None = None,
        layer: str | None = None,
        by: str | None = None,
        tags: Tags = None,
    ) -> Result:
        """One figure over runs in date order: step time, unless a metric, an op or a layer is named."""
        from profdb.compare.trend import trend

        with self._session(runs, tags) as session:
            return trend(session, metric, op, layer, by)

    def changes(
        self,
        runs: Runs = None,
        *,
        metric: str | None = None,
        by: str | None = None,
        min_runs: int = MIN_RUNS,
        min_effect: float | str = MIN_EFFECT,
        min_share: float | str = MIN_SHARE,
        tags: Tags = None,
    ) -> Result:
        """Where a history shifted and stayed: one row per shift, with its first run and its cause."""
        from profdb.compare.changes import changes

        with self._session(runs, tags) as session:
            return changes(session, metric, by, min_runs, Thresholds.parse(min_effect, min_share))

    def check(
        self,
        run: str,
        baseline: Runs = None,
        *,
        tags: Tags = None,
        last: int | None = None,
        metric: str | None = None,
        min_effect: float | str = MIN_EFFECT,
        min_share: float | str = MIN_SHARE,
        budgets: Mapping[str, object] | Iterable[tuple[str, object]] | None = None,
        rules: str | Iterable[str] = (),
        allow_no_baseline: bool = False,
    ) -> "Check":
        """The causes of a regression, the worst first; test its `passed`. `tags` and `last` narrow the baseline."""
        from profdb.compare.budgets import is_relative
        from profdb.compare.check import check
        from profdb.query.session import Session

        thresholds = Thresholds.parse(min_effect, min_share)
        limits = list(budgets.items() if isinstance(budgets, Mapping) else budgets or ())
        rules = [rules] if isinstance(rules, str) else list(rules)
        with self._store.snapshot() as stored:
            run, others, notes = one_run(stored, run), list[str](), list[str]()
            if baseline is not None or tags:
                others, notes = choose_baseline(stored, run, baseline, tags, last, allow_no_baseline)
            elif not (limits or rules):
                raise ProfdbError("Give --baseline GLOB, a --budget or a --rule to check the run against.")
            if allow_no_baseline and not others:
                limits = [(name, allowed) for name, allowed in limits if not is_relative(allowed)]
            session = Session(self._store, select_runs(stored, [*others, run]))
            return check(session, run, metric, thresholds, limits, rules, notes)

    def accept(self, run: str, why: str | None = None) -> str:
        """Mark a run's change as intended, so that later baselines start there. Returns the run's name."""
        with self._store.snapshot() as stored:
            run = one_run(stored, run)
        return self.tag(run, {ACCEPTED: why or "yes"})[0]

    def html(
        self, path: PathLike, runs: Runs = None, *, tags: Tags = None, diff: tuple[str, str] | None = None
    ) -> Path:
        """Write one page that works offline. `diff` names a base run and a new one to compare."""
        from profdb.export.writing import written
        from profdb.query.session import Session
        from profdb.web.content import gather
        from profdb.web.page import page_text

        with self._store.snapshot() as stored:
            pair = diff and (latest_run(stored, diff[0], tags), latest_run(stored, diff[1], tags))
            chosen = [] if pair and runs is None else list(select_runs(stored, runs, tags))
            if not (chosen or pair):
                raise ProfdbError(f"The store {self.path} has no runs. Add some with `profdb ingest PATH`.")
            content = gather(Session(self._store, select_runs(stored, [*chosen, *(pair or ())])), pair)
        with written(Path(path)) as draft:
            draft.write_text(page_text(content), "utf-8")
        return Path(path)

    def serve(
        self,
        runs: Runs = None,
        *,
        tags: Tags = None,
        host: str = HOST,
        port: int = PORT,
        allowed_hosts: str | Iterable[str] = (),
        query_seconds: float = QUERY_SECONDS,
    ) -> "Server":
        """Serve the live page in the background. The result has its `url`, and `wait()` and `close()`."""
        from profdb.web.live import LiveStore
        from profdb.web.server import Server

        live = LiveStore(self._store, runs if runs is None or isinstance(runs, str) else list(runs), tags)
        names = [allowed_hosts] if isinstance(allowed_hosts, str) else allowed_hosts
        return Server(live, host, port, names, query_seconds)

    def export(
        self,
        path: PathLike,
        views: str | Iterable[str] | None = None,
        runs: Runs = None,
        *,
        tags: Tags = None,
        format: str | None = None,
    ) -> list[Path]:
        """Write views as `parquet` or `csv`, to a file or one each to a folder; or a run as a `trace`."""
        from profdb.export import export

        with self._session(runs, tags) as session:
            return export(
                session, Path(path), [views] if isinstance(views, str) else list(views or ()), format
            )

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
        from profdb.ingest.summary import record_of_files
        from profdb.store.vacuum import Fault, vacuum

        faults, notes = vacuum(self._store, record_of_files if rebuild else None)
        return Result(Fault._fields, faults, Presentation(notes, empty="Every stored file is whole."))

    @contextmanager
    def _session(self, runs: Runs = None, tags: Tags = None) -> Iterator["Session"]:
        from profdb.query.session import Session

        with self._store.snapshot() as stored:
            yield Session(self._store, select_runs(stored, runs, tags))


def _reported(coming: Iterable[Outcome], on_outcome: Callable[[Outcome], None]) -> list[Outcome]:
    outcomes = []
    for outcome in coming:
        on_outcome(outcome)
        outcomes.append(outcome)
    if any(outcome.failed for outcome in outcomes):
        raise IngestError(outcomes)
    return outcomes
