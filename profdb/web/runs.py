"""What the page shows of each run. The more runs there are, the fewer rows each one gets."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from profdb.diagnose.advice import advise
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError, QueryError, unknown
from profdb.query.coverage import layer_notes
from profdb.query.session import Session
from profdb.store.manifest import RunRecord
from profdb.web.missing import REASONS, Capture, facts_by_run, no_timeline
from profdb.web.tables import by_run, described, failed, report_named, report_rows, table
from profdb.web.trees import op_trees

_POINTS_IN_ALL, _ROWS_IN_ALL, _MOST_POINTS, _MOST_ROWS = 20_000, 2_000, 1500, 200
# For a table that the reader filters.
_ALL_ROWS = 100_000
_FEW_RUNS = 32
# Those in a group read the same views, and so share a session.
_OF_OPS = ("layers", "top-ops", "kernels", "shapes", "roofline", "wasted")
_OF_STEPS = ("breakdown", "ranks", "step-times", "serving", "step-diffs", "host-ops", "problems")
_OF_RECORDINGS = ("lines", "job-steps", "job-windows")
_OF_MEMORY = ("memory-peak", "memory-parts", "memory-curve", "allocations")
# A report has no rows without one of these stored tables.
_NEEDED_TABLES = {
    "job-steps": ["job_steps"],
    "job-windows": ["windows"],
    "serving": ["steps"],
    "ranks": ["collectives", "device_time"],
    "problems": ["problems"],
    "allocations": ["allocations"],
    **{name: ["host_op_step_diffs"] for name in ("step-diffs", "host-ops")},
    **{name: ["memory_peaks"] for name in ("memory-peak", "memory-parts", "memory-curve")},
}
_CHARTED = ("step-times",)


def side_by_side(session: Session, queries: int) -> ThreadPoolExecutor:
    """With few runs, most of the time goes to planning, on one core. With many, one query fills all cores."""
    return ThreadPoolExecutor(queries if len(session.records) <= _FEW_RUNS else 1)


def run_list(records: Mapping[str, RunRecord]) -> list[Row]:
    """From the manifest alone, so that the first screen waits for no query."""
    return [
        {
            "run": run,
            # It changes when the run is read again.
            "key": record.key,
            "started_at": record.started_at[:16].replace("T", " "),
            "framework": record.summary.framework,
            "device_type": record.summary.device_type,
            "steps": record.summary.steps,
            "step_time_ps": record.summary.step_time_ps,
            "tags": list(record.tags.items()),
            "has_times": record.summary.side is not None,
            "has_timeline": "events" in record.files,
        }
        for run, record in records.items()
    ]


def run_figures(session: Session) -> Row:
    try:
        return table(report_rows(session, "figures"))
    except ProfdbError as error:
        return failed(error)


def run_reports() -> dict[str, Row]:
    names = ("figures", "findings", *_OF_OPS, *_OF_STEPS, *_OF_RECORDINGS, *_OF_MEMORY)
    return {name: described(name, **_options(name, _MOST_ROWS, _MOST_POINTS)) for name in names}


def run_details(session: Session) -> dict[str, Row]:
    runs, session.reads_all_runs = list(session.records), True
    points = min(max(_POINTS_IN_ALL // len(runs), 80), _MOST_POINTS)
    rows = min(max(_ROWS_IN_ALL // len(runs), 12), _MOST_ROWS)
    with side_by_side(session, 4) as threads:
        findings = threads.submit(_for_each_run, session.narrowed(runs), _findings)
        trees = threads.submit(_for_each_run, session.narrowed(runs), partial(op_trees, nodes=points))
        groups = [
            threads.submit(_tables, session.narrowed(runs), names, rows, points)
            for names in (_OF_OPS, (*_OF_STEPS, *_OF_RECORDINGS), _OF_MEMORY)
        ]
    tables = {name: each for group in groups for name, each in group.result().items()}
    tables |= {"findings": findings.result(), "tree": trees.result()}
    details = {run: {name: each[run] for name, each in tables.items()} for run in runs}
    for run, record in session.records.items():
        if (record.summary.steps or 0) > points // 2:
            details[run]["step-diffs"]["is_cut"] = True
    # A file that cannot be read is told in the sections that need it.
    with suppress(ProfdbError):
        _explain_missing(session, details)
    return details


def whole_table(session: Session, name: str) -> Row:
    """The rows that a run's details leave out too."""
    if name not in (known := (*_OF_OPS, *_OF_RECORDINGS, *_OF_MEMORY)):
        raise unknown("table", name, known)
    return _table_by_run(session, name, _ALL_ROWS, _MOST_POINTS).popitem()[1]


def trees_with(session: Session, layer: str | None) -> Row:
    return op_trees(session, _MOST_POINTS, layer).popitem()[1]


def _explain_missing(session: Session, details: dict[str, Row]) -> None:
    for run, facts in facts_by_run(session).items():
        capture = Capture(session.records[run], facts, details[run])
        for section, reason in REASONS.items():
            if not capture.shows(section):
                details[run][section]["empty"] = reason(capture)
    if len(details) == 1:
        next(iter(details.values()))["layers"]["notes"] = layer_notes(session)


def _for_each_run(session: Session, work: Callable[[Session], dict[str, Row]]) -> dict[str, Row]:
    """A file that is lost or damaged fails only the sections that read it, and only in its own run."""
    try:
        return work(session)
    except ProfdbError as error:
        runs = list(session.records)
        if len(runs) == 1:
            return {runs[0]: failed(error)}
        first, second = runs[: len(runs) // 2], runs[len(runs) // 2 :]
        return _for_each_run(session.narrowed(first), work) | _for_each_run(session.narrowed(second), work)


def _options(name: str, rows: int, points: int) -> dict[str, int]:
    options = {"limit": points if name in _CHARTED else rows, "stretches": points // 2, "steps": points // 2}
    return {key: options[key] for key in options.keys() & report_named(name).options}


def _tables(session: Session, names: tuple[str, ...], rows: int, points: int) -> dict[str, dict[str, Row]]:
    return {
        name: _for_each_run(session, partial(_table_by_run, name=name, rows=rows, points=points))
        for name in names
    }


def _table_by_run(session: Session, name: str, rows: int, points: int) -> dict[str, Row]:
    # Planning a query takes longer than running it.
    if name in _NEEDED_TABLES and session.stored_tables.isdisjoint(_NEEDED_TABLES[name]):
        return {run: table([]) for run in session.records}
    options = _options(name, rows, points)
    most = options.get("limit")
    # One row more than is kept tells whether the table was cut.
    found = by_run(report_rows(session, name, **options | ({"limit": most + 1} if most else {})))
    return {run: table(found[run], most) for run in session.records}


def _findings(session: Session) -> dict[str, Row]:
    """`advise` also says what it could not judge, but takes one run at a time."""
    if len(session.records) == 1:
        (run,) = session.records
        try:
            advice = advise(session, run)
        except QueryError:
            raise
        except ProfdbError as error:
            return {run: table([]) | {"empty": str(error)}}
        return {run: table(list(advice)) | {"notes": advice.notes, "empty": advice.presentation.empty}}
    found = by_run(report_rows(session, "findings"))
    tables = {run: table(found[run]) for run in session.records}
    for run, record in session.records.items():
        if "step_breakdown" not in record.files:
            tables[run]["empty"] = no_timeline(record)
    return tables
