"""The shifts of every history in a store."""

from datetime import datetime

import numpy as np

from profdb.compare.context import changed_tags
from profdb.compare.metrics import MEMORY, TIME, Metric, metric_named
from profdb.compare.series import Series, find_series
from profdb.compare.shifts import ShiftFinder
from profdb.compare.suspects import PEAK, RunFigures, line_up, run_figures
from profdb.compare.thresholds import Thresholds
from profdb.model.errors import ProfdbError
from profdb.model.tables import Row
from profdb.model.text import count
from profdb.query.results import Presentation, Result
from profdb.query.selection import require_tag
from profdb.query.session import Session


def changes(
    session: Session, metric_name: str | None, by: str | None, min_runs: int, thresholds: Thresholds
) -> Result:
    if min_runs < 2:
        raise ProfdbError("A shift needs at least 2 runs on each side.")
    if by is not None:
        require_tag(session.records, by)
    is_timed = any(record.summary.side for record in session.records.values())
    metric = metric_named(metric_name) if metric_name else TIME if is_timed else MEMORY
    return shifts_of(session, find_series(session, metric, by), metric, min_runs, thresholds)


def shifts_of(
    session: Session, all_series: list[Series], metric: Metric, min_runs: int, thresholds: Thresholds
) -> Result:
    searched = [series for series in all_series if len(series.members) >= 2 * min_runs]
    figures = run_figures(session) if searched else {}
    rows = [
        row for series in searched for row in _rows(session, series, figures, metric, min_runs, thresholds)
    ]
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
    ]
    runs = sum(len(series.members) for series in searched)
    notes = [f"Searched the {metric.name} of {count(runs, 'run')} in {len(searched)} series."]
    if left_out := len(session.records) - runs:
        notes.append(
            f"Left out {count(left_out, 'run')}: damaged, without {metric.name}, or with fewer than "
            f"{2 * min_runs} runs of the same model and hardware."
        )
    hidden = ["kind", "started_at", f"delta_{metric.unit}", "delta_bytes"] + ["series"] * (len(searched) < 2)
    presentation = Presentation(notes, "No shift.", hidden=hidden, hide_unknown=True)
    return Result(columns, ([row.get(column) for column in columns] for row in rows), presentation)


def _rows(
    session: Session,
    series: Series,
    figures: dict[str, RunFigures],
    metric: Metric,
    min_runs: int,
    thresholds: Thresholds,
) -> list[Row]:
    runs, rows = series.runs, []
    lineup = line_up(*series.matrix(), [figures[run] for run in runs], slice(None), metric, thresholds)
    step_times = np.array([figures[run].step_time_ps for run in runs])
    for shift in ShiftFinder(lineup, min_runs, thresholds).shifts() if lineup.suspects else ():
        suspect, record = lineup.suspects[shift.suspect], session.records[runs[shift.at]]
        measure = MEMORY if suspect.kind == PEAK else metric
        unit, number = measure.unit, measure.number
        before, after = number(shift.before), number(shift.after)
        step_change = np.median(step_times[shift.runs_after]) / np.median(step_times[shift.runs_before]) - 1
        rows.append(
            {
                "run": runs[shift.at],
                "cause": suspect.name,
                "change": after / before - 1 if before > 1e-6 * after else None,
                f"base_{unit}": before,
                f"new_{unit}": after,
                f"delta_{unit}": after - before,
                "step_change": float(step_change) if np.isfinite(step_change) else None,
                "tags": changed_tags(session.records[runs[shift.at - 1]].tags, record.tags),
                "detail": shift.detail,
                "kind": suspect.kind,
                "series": series.title,
                "started_at": datetime.fromisoformat(record.started_at),
            }
        )
    return rows
