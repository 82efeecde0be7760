"""The shifts of every history in a store."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

import numpy as np

from profdb.compare.baseline import ACCEPTED
from profdb.compare.causes import FAR_LARGER, Cause
from profdb.compare.components import History, measure
from profdb.compare.history_cache.reading import HistoryCache
from profdb.compare.idle import idle_reason
from profdb.compare.kinds import EVERYTHING, PEAK, STEP
from profdb.compare.leaks import leak
from profdb.compare.limits import assumed_spread
from profdb.compare.metrics import MEMORY, TIME, Metric, metric_named
from profdb.compare.naming import Unit
from profdb.compare.series import Series, find_series
from profdb.compare.settings import changed_tags, commit_range
from profdb.compare.shifts import WIDEST, ShiftFinder
from profdb.compare.thresholds import Thresholds
from profdb.compare.work.history import work_edges
from profdb.compare.work.places import work_causes
from profdb.compare.work.runs import compare_work
from profdb.model.aliases import Floats, Row
from profdb.model.codes import Codes
from profdb.model.errors import ProfdbError
from profdb.model.text import count
from profdb.query.results import Result
from profdb.query.selection import require_tag
from profdb.query.session import Session
from profdb.render.presentation import Presentation

_WORK_BASELINE = 5


def changes(
    session: Session, metric_name: str | None, by: str | None, min_runs: int, thresholds: Thresholds
) -> Result:
    if min_runs < 2:
        raise ProfdbError("A shift needs at least 2 runs on each side.")
    if by is not None:
        require_tag(session.records, by)
    is_timed = any(record.summary.side for record in session.records.values())
    metric = metric_named(metric_name) if metric_name else TIME if is_timed else MEMORY
    cache = HistoryCache(session)
    return shifts_of(cache, find_series(cache, metric, by), metric, min_runs, thresholds)


def shifts_of(
    cache: HistoryCache, all_series: list[Series], metric: Metric, min_runs: int, thresholds: Thresholds
) -> Result:
    searched = [series for series in all_series if len(series.runs) >= 2 * min_runs]
    rows: list[Row] = []
    for series in searched:
        rows += _rows(cache, series, _shifts(cache, series, metric, min_runs, thresholds), metric)
    rows.sort(key=lambda row: (row["started_at"], row["run"]))
    amounts = dict.fromkeys(
        f"{word}_{unit}" for unit in (metric.unit, "bytes") for word in ("base", "new", "delta")
    )
    columns = [
        "run",
        "cause",
        "change",
        *amounts,
        "step_change",
        "tags",
        "detail",
        "kind",
        "series",
        "started_at",
        "why",
        "accepted",
        "commits",
    ]
    runs = sum(len(series.runs) for series in searched)
    notes = [f"Searched the {metric.name} of {count(runs, 'run')} in {len(searched)} series."]
    if left_out := len(cache.session.records) - runs:
        notes.append(
            f"Left out {count(left_out, 'run')}: damaged, without {metric.name}, or with fewer than "
            f"{2 * min_runs} runs of the same model and hardware."
        )
    hidden = ["kind", "detail", "started_at", f"delta_{metric.unit}", "delta_bytes"] + ["series"] * (
        len(searched) < 2
    )
    presentation = Presentation(notes, "No shift.", hidden=hidden, hide_unknown=True, beneath="why")
    return Result(columns, ([row.get(column) for column in columns] for row in rows), presentation)


def _shifts(
    cache: HistoryCache, series: Series, metric: Metric, min_runs: int, thresholds: Thresholds
) -> dict[int, Cause]:
    """By the position of the first run after each."""
    session, runs = cache.session, series.runs
    summary = session.records[runs[0]].summary
    side, figures = summary.side or "device", [cache.figures[run] for run in runs]
    stated, amounts, least = series.matrices()
    units: Codes[Unit] = Codes()
    for unit in stated:
        units(unit)
    found: dict[int, Cause] = {}
    edges = work_edges(session, series, cache.digests, min_runs)
    for start, at in pairwise([0, *edges]):
        before = runs[max(start, at - _WORK_BASELINE) : at]
        translations, work = compare_work(session, before, runs[at], side, bool(summary.steps))
        # The runs so far take the new names, so that a renaming is no shift in time.
        translation, new = translations[before[-1]], amounts[at : at + min_runs].mean(axis=0)
        amounts, least = (
            _continued(translation.amounts(units, each[:at], new), each[at:]) for each in (amounts, least)
        )
        step_times = (
            float(np.median([cache.figures[run].step_time_ps for run in before])),
            figures[at].step_time_ps,
        )
        causes = [each.cause for each in work_causes(work, thresholds, step_times)]
        # An odd first run is no level to shift from.
        if causes and (at >= min_runs or ACCEPTED in session.records[runs[at]].tags):
            found[at] = max(causes, key=lambda cause: abs(cause.net))
    measured = measure(History(units.items, amounts, least, figures), slice(None), metric, thresholds)
    finder = (
        ShiftFinder(measured, assumed_spread(measured, metric, side), metric, min_runs, thresholds)
        if measured.components
        else None
    )
    by_work, found = found, found if metric == TIME else {}
    for at, cause in finder.shifts(edges) if finder else ():
        if at in by_work and metric != TIME:
            cause = cause._replace(why=by_work[at].why)
        if cause.kind == PEAK and cause.net > 0:
            cause = cause._replace(
                why=leak(session, runs[at], figures[at - min_runs : at + 1], thresholds) or cause.why
            )
        sides = runs[max(at - min_runs, 0) : at], runs[at : at + min_runs]
        if cause.kind == STEP and (why := idle_reason(session, *sides, cause.net)):
            cause = cause._replace(why=f"{'more' if cause.net > 0 else 'less'} idle time: {why}")
        # Changed work is the surer cause, unless it accounts for little of the shift.
        if at not in found or (
            cause.kind not in (PEAK, EVERYTHING, STEP) and abs(cause.net) > FAR_LARGER * abs(found[at].net)
        ):
            found[at] = cause
    return found


def _continued(earlier: Floats, later: Floats) -> Floats:
    return np.vstack((earlier, np.pad(later, ((0, 0), (0, earlier.shape[1] - later.shape[1])))))


def _rows(cache: HistoryCache, series: Series, shifts: dict[int, Cause], metric: Metric) -> Iterator[Row]:
    session, runs, edges = cache.session, series.runs, [0, *sorted(shifts), len(series.runs)]
    step_times = np.array([cache.figures[run].step_time_ps for run in runs])
    for (start, at), (_, end) in pairwise(pairwise(edges)):
        cause, record = shifts[at], session.records[runs[at]]
        own = MEMORY if cause.kind == PEAK else metric
        before, after = own.number(cause.base), own.number(cause.base + cause.net)
        sides = step_times[max(start, at - WIDEST) : at], step_times[at : min(end, at + WIDEST)]
        step_change = np.median(sides[1]) / np.median(sides[0]) - 1
        yield {
            "run": runs[at],
            "cause": cause.name,
            "change": after / before - 1 if before > 1e-6 * after else None,
            f"base_{own.unit}": before,
            f"new_{own.unit}": after,
            f"delta_{own.unit}": after - before,
            "step_change": float(step_change) if np.isfinite(step_change) else None,
            "tags": changed_tags(session.records[runs[at - 1]].tags, record.tags),
            "detail": cause.detail,
            "kind": cause.kind,
            "series": series.title,
            "started_at": datetime.fromisoformat(record.started_at),
            "why": cause.why,
            "commits": commit_range(session.records[runs[at - 1]].tags, record.tags),
            "accepted": record.tags.get(ACCEPTED),
        }
