"""What the HTML page shows, gathered from the views, reports and comparisons that the CLI uses."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from profdb.compare.changes import shifts_of
from profdb.compare.metrics import TIME
from profdb.compare.series import Series, find_series
from profdb.compare.thresholds import MIN_RUNS, Thresholds
from profdb.model.errors import ProfdbError
from profdb.model.tables import Row
from profdb.query.session import Session
from profdb.web.comparison import comparison
from profdb.web.history import histories, run_rows
from profdb.web.runs import run_details

_DETAILED_RUNS = 250
_COMPARED_SHIFTS = 4


def gather(session: Session, pair: tuple[str, str] | None) -> dict[str, Any]:
    names = list(session.records)
    detailed = list(dict.fromkeys([*(pair or ()), *reversed(names)]))[:_DETAILED_RUNS]
    # DuckDB plans a query on one core, and most of the time goes to planning.
    with ThreadPoolExecutor(2) as threads:
        runs = threads.submit(run_rows, session.narrowed(names))
        details = threads.submit(lambda: run_details(session, detailed, runs.result()))
        series = find_series(session, TIME, None) if len(names) > 1 else []
        series.sort(key=lambda each: -len(each.members))
        shifts = list(shifts_of(session, series, TIME, MIN_RUNS, Thresholds()))
        comparisons = [comparison(session, *pair)] if pair else []
        for base, new in [] if pair else _telling_pairs(names, series, shifts):
            # Nobody asked for these, so a pair that has nothing in common is left out.
            with suppress(ProfdbError):
                comparisons.append(comparison(session, base, new))
    return {
        "runs": runs.result(),
        "histories": histories(names, series, shifts) if len(names) > 2 or not pair else [],
        "details": details.result(),
        "comparisons": comparisons,
        "first": next((each["new"] for each in comparisons if each["new"] in detailed), names[-1]),
    }


def _telling_pairs(names: list[str], series: list[Series], shifts: list[Row]) -> list[tuple[str, str]]:
    """Across the latest shifts, and the last two runs of the longest history."""
    if len(names) == 2:
        return [(names[0], names[1])]
    earlier = {run: before for each in series for before, run in zip(each.runs, each.runs[1:], strict=False)}
    later = [shift["run"] for shift in reversed(shifts[-_COMPARED_SHIFTS:])] + [
        each.runs[-1] for each in series[:1]
    ]
    return [(earlier[run], run) for run in dict.fromkeys(later) if run in earlier]
