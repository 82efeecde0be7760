"""What a page holds from the start: a live one its runs, and a file all that it will show."""

from collections.abc import Mapping
from contextlib import suppress

from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError, QueryError
from profdb.query.selection import diff_sides
from profdb.query.session import Session
from profdb.store.manifest import RunRecord
from profdb.web.comparison import comparison
from profdb.web.history import histories
from profdb.web.runs import run_details, run_figures, run_list, run_reports, side_by_side
from profdb.web.search import names
from profdb.web.timeline.answers import opening
from profdb.web.timeline.choices import Choices

_DETAILED_RUNS, _COMPARED_SHIFTS, _NAMES_OF_A_KIND, _TIMELINES = 250, 6, 2000, 3


def outline(records: Mapping[str, RunRecord]) -> Row:
    return {"runs": run_list(records), "reports": run_reports()}


def gather(session: Session, pair: tuple[str, str] | None) -> Row:
    runs, session.reads_all_runs = list(session.records), True
    named = [side[-1] for side in diff_sides(session.records, *pair, None, group=True)] if pair else []
    detailed = list(dict.fromkeys([*named, *reversed(runs)]))[:_DETAILED_RUNS]
    with side_by_side(session, 2) as threads:
        details = threads.submit(run_details, session.narrowed(detailed))
        figures = threads.submit(run_figures, session.narrowed(runs))
        index = threads.submit(names, session.narrowed(detailed), None, _NAMES_OF_A_KIND)
        all_series = histories(session)
        asked = [{"base": pair[0], "new": pair[1]}] if pair else []
        comparisons = [sides | comparison(session, **sides) for sides in asked]
        for sides in _telling_pairs(runs, all_series):
            # Nobody asked for these, so a pair that has nothing in common is left out.
            with suppress(ProfdbError):
                comparisons += [] if sides in asked else [sides | comparison(session, **sides)]
    return outline(session.records) | {
        "opens_with_comparison": bool(pair),
        "figures": figures.result(),
        "histories": all_series,
        "details": list(details.result().items()),
        "names": index.result(),
        "comparisons": comparisons,
        "timelines": _timelines(session, detailed, comparisons),
    }


def _timelines(session: Session, runs: list[str], comparisons: list[Row]) -> list[Row]:
    """A typical step of each of the first runs that have one, and of both sides of the first comparisons."""
    with_events = [run for run in runs if "events" in session.records[run].files]
    pairs = [each["latest"] for each in comparisons if each["changed_work"]]
    timelines = []
    for base, run in [*((None, run) for run in with_events[:_TIMELINES]), *pairs[:_TIMELINES]]:
        # The page says that it lacks this one, and the run's own screen names the file.
        with suppress(QueryError):
            timelines.append(
                {"run": run, "base": base} | opening(session, Choices(run=run, base=base), is_for_file=True)
            )
    return timelines


def _telling_pairs(runs: list[str], all_series: list[Row]) -> list[Row]:
    """Across the latest shifts, and the last two runs of the longest series."""
    shifts = sorted(
        (shift for each in all_series for shift in each["shifts"]), key=lambda row: row["started_at"]
    )
    pairs = [shift["diff"] for shift in reversed(shifts[-_COMPARED_SHIFTS:])]
    last = runs if len(runs) == 2 else all_series[0]["runs"][-2:] if all_series else None
    return pairs + ([{"base": last[0], "new": last[1]}] if last else [])
