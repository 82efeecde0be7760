"""What the page shows of each run. The more runs there are, the fewer rows each one gets."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from profdb.diagnose.advice import advise
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError
from profdb.query.coverage import layer_notes, predates_waiting
from profdb.query.session import Session
from profdb.store.manifest import RunRecord
from profdb.web.tables import by_run, described, report_named, report_rows, table
from profdb.web.trees import op_trees

_POINTS_IN_ALL, _ROWS_IN_ALL, _MOST_ROWS = 20_000, 2_000, 200
_FEW_RUNS = 32
# Those in a group read the same views, and so share a session.
_OF_OPS = ("layers", "top-ops", "kernels", "shapes", "roofline", "wasted")
_OF_STEPS = ("breakdown", "ranks", "steps", "step-diffs", "problems")
_OF_MEMORY = ("memory-peak", "memory-parts", "memory-curve", "allocations")
_PREDATES = "Version 0.1 stored this run. Run `profdb ingest` on its paths again."


def side_by_side(session: Session, queries: int) -> ThreadPoolExecutor:
    """With few runs, most of the time goes to planning, on one core. With many, one query fills all cores."""
    return ThreadPoolExecutor(queries if len(session.records) <= _FEW_RUNS else 1)


def run_list(records: Mapping[str, RunRecord]) -> list[Row]:
    """From the manifest alone, so that the first screen waits for no query."""
    return [
        {
            "run": run,
            "started_at": record.started_at[:16].replace("T", " "),
            "framework": record.summary.framework,
            "device_type": record.summary.device_type,
            "steps": record.summary.steps,
            "step_time_ps": record.summary.step_time_ps,
            "tags": list(record.tags.items()),
        }
        for run, record in records.items()
    ]


def run_figures(session: Session) -> Row:
    return table(report_rows(session, "figures"))


def run_reports() -> dict[str, Row]:
    return {name: described(name) for name in ("figures", "findings", *_OF_OPS, *_OF_STEPS, *_OF_MEMORY)}


def run_details(session: Session) -> dict[str, Row]:
    runs = list(session.records)
    points = min(max(_POINTS_IN_ALL // len(runs), 80), 1500)
    rows = min(max(_ROWS_IN_ALL // len(runs), 12), _MOST_ROWS)
    with side_by_side(session, 4) as threads:
        findings = threads.submit(_findings, session.narrowed(runs))
        trees = threads.submit(op_trees, session.narrowed(runs), points)
        groups = [
            threads.submit(_tables, session.narrowed(runs), names, rows, points)
            for names in (_OF_OPS, _OF_STEPS, _OF_MEMORY)
        ]
    tables = {name: each for group in groups for name, each in group.result().items()}
    details = {}
    for run, record in session.records.items():
        own = {name: each[run] for name, each in tables.items()}
        details[run] = own | {"findings": findings.result()[run], "trees": trees.result().get(run, [])}
        if (record.summary.steps or 0) > points // 2:
            own["step-diffs"]["is_cut"] = True
        if predates_waiting(record):
            own["breakdown"]["empty"] = _PREDATES
        if len(runs) == 1:
            own["layers"]["notes"] = layer_notes(session)
    return details


def _tables(session: Session, names: tuple[str, ...], rows: int, points: int) -> dict[str, dict[str, Row]]:
    tables = {}
    for name in names:
        most = points if name == "steps" else rows
        # One row more than is kept tells whether the table was cut.
        options = {"limit": most + 1, "stretches": points // 2, "steps": points // 2}
        known = report_named(name).options
        found = by_run(report_rows(session, name, **{key: options[key] for key in options.keys() & known}))
        tables[name] = {run: table(found[run], most if "limit" in known else None) for run in session.records}
    return tables


def _findings(session: Session) -> dict[str, Row]:
    """`advise` also says what it could not judge, but takes one run at a time."""
    if len(session.records) == 1:
        (run,) = session.records
        try:
            advice = advise(session, run)
        except ProfdbError as error:
            return {run: table([]) | {"empty": str(error)}}
        return {run: table(list(advice)) | {"notes": advice.notes}}
    found = by_run(report_rows(session, "findings"))
    no_timeline = report_named("breakdown").directives["empty"]
    tables = {run: table(found[run]) for run in session.records}
    for run, record in session.records.items():
        if "step_breakdown" not in record.files:
            tables[run]["empty"] = _PREDATES if predates_waiting(record) else no_timeline
    return tables
