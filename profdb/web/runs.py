"""What the page shows of each run. The more runs there are, the fewer points each one gets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from profdb.model.tables import Row
from profdb.query.reports import run_report
from profdb.query.session import Session
from profdb.web.findings import findings
from profdb.web.trees import op_trees

_POINTS_IN_ALL = 20_000

_MEMORY = """
    with fullest as (
        select run, host, source, device, allocator from memory_peaks
        qualify row_number() over (
            partition by run order by device = 'CPU', peak_bytes desc, host, device, allocator
        ) = 1
    ),
    own as (
        select *, (time_ps / (max(time_ps) over (partition by run) + 1) * $bins)::int as bin
        from memory_usage as u join fullest as f using (run, source, device, allocator)
        where u.host is not distinct from f.host
    ),
    -- The highest and lowest point of each stretch keep the curve's shape and its peak. The earliest wins a tie.
    extremes as (
        select run, unnest([
            {time_ps: arg_max(time_ps, (in_use_bytes, -time_ps)), in_use_bytes: max(in_use_bytes)},
            {time_ps: arg_min(time_ps, (in_use_bytes, time_ps)), in_use_bytes: min(in_use_bytes)}
        ], max_depth := 2)
        from own group by run, bin
    )
    select distinct * from extremes order by run, time_ps, in_use_bytes
"""
_STEP_DIFFS = """
    select run, stage, step, round(weighted_avg(step_diff, occurrences), 2) as step_diff
    from host_op_step_diffs group by run, stage, step
    qualify dense_rank() over (partition by run order by step) <= $steps order by run, stage, step
"""


def run_details(session: Session, runs: list[str], summaries: list[Row]) -> list[Row]:
    points = min(max(_POINTS_IN_ALL // len(runs), 80), 1500)
    with ThreadPoolExecutor(1) as thread:
        trees = thread.submit(op_trees, session.narrowed(runs), points)
        details = list(_details(session.narrowed(runs), {row["run"]: row for row in summaries}, points))
    return [each | {"trees": trees.result().get(each["run"], [])} for each in details]


def _details(session: Session, summaries: dict[str, Row], points: int) -> Iterator[Row]:
    def report(name: str, **options: Any) -> dict[str, list[Row]]:
        return _by_run(run_report(session, name, options))

    ops, holders = report("top-ops", limit=12), report("memory-peak", limit=8)
    allocations = report("allocations", limit=8)
    charted = {
        "roofline": report("roofline", limit=min(points // 4, 100)),
        "steps": report("steps", limit=points),
        "step_diffs": _by_run(session.query(_STEP_DIFFS, {"steps": points // 2})),
        "memory": _by_run(session.query(_MEMORY, {"bins": points // 2})),
    }
    judged = {
        name: report(name) for name in ("input", "stragglers", "host-ops", "allocator-waste", "problems")
    }
    ranks = report("communication")
    for run in session.records:
        yield {
            "run": run,
            "findings": findings(
                summaries[run], ops[run], {name: rows[run] for name, rows in judged.items()}
            ),
            "ops": _columns(ops[run]),
            "holders": _columns(holders[run]),
            "allocations": _columns(allocations[run]),
            "ranks": _columns(ranks[run][:points]),
            **{name: _columns(rows[run]) for name, rows in charted.items()},
        }


def _by_run(rows: Iterable[Row]) -> dict[str, list[Row]]:
    by_run = defaultdict(list)
    for row in rows:
        by_run[row.pop("run")].append(row)
    return by_run


def _columns(rows: list[Row]) -> dict[str, list[Any]] | None:
    """Without the columns that have no value."""
    columns = {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
    return {name: values for name, values in columns.items() if values.count(None) < len(values)} or None
