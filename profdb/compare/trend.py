"""One figure over runs, in date order."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from profdb.compare.metrics import METRICS, TIME, Metric
from profdb.model.errors import ProfdbError, unknown
from profdb.query.results import Presentation, Result
from profdb.query.selection import require_tag
from profdb.query.session import Session

# By name: the column, its SQL, and how to capture it.
_FIGURES = {
    "step_time": ("step_time_ps", None, "Mark steps as docs/capturing.md shows, or try --metric time."),
    "peak_memory": (
        "peak_bytes",
        "select run, peak_bytes from _run_peaks",
        "Use profile_memory=True, a memory snapshot or an XSpace, or try --metric memory.",
    ),
    "utilization": (
        "flops_utilization",
        "select run, weighted_avg(flops_utilization, coalesce(span_ps, 1)) from utilization group by run",
        "It needs an accelerator, its peak and the ops' flops. Try --metric busy.",
    ),
    "busy": (
        "busy_fraction",
        "select run, sum(busy_ps) / nullif(sum(span_ps), 0) from stored.device_time group by run",
        "It needs a capture of an accelerator.",
    ),
    "input_wait": (
        "input_wait_ps",
        "select run, input_wait_ps from input_waits",
        "Annotate the fetch as load_batch.",
    ),
}
TREND_METRICS = (*_FIGURES, *METRICS)
_LAYER = "coalesce(layer, '(' || if(phase in ('optimizer', 'input'), phase, 'no layer') || ')')"


def trend(session: Session, metric: str | None, op: str | None, layer: str | None, by: str | None) -> Result:
    name = (metric or ("time" if op or layer else "step_time")).replace("-", "_")
    if name not in TREND_METRICS:
        raise unknown("metric", name, TREND_METRICS)
    if by is not None:
        require_tag(session.records, by)
    column, title, values, advice = _values(session, name, op, layer)
    groups: dict[str | None, list[tuple[Any, ...]]] = defaultdict(list)
    for run, record in session.records.items():
        if (value := values.get(run)) is not None:
            group = groups[None if by is None else record.tags.get(by, "(none)")]
            change = value / group[-1][2] - 1 if group and group[-1][2] else None
            group.append((run, datetime.fromisoformat(record.started_at), value, change))
    rows = [(*row, *[key] * (by is not None)) for key, group in groups.items() for row in group]
    columns = ["run", "started_at", column, "change"]
    section = by and (by if by not in columns else f"{by} tag")
    notes = [f"{title}, by run. Change is from the run before."] if rows else []
    if rows and (missing := len(session.records) - len(rows)):
        notes.append(f"{missing:,} of the runs have none, and are left out.")
    empty = (
        f"No run has a {title[0].lower()}{title[1:]}. {advice}"
        if session.records
        else "The store has no runs."
    )
    presentation = Presentation(notes, empty, section=section, bars=column)
    return Result(columns + [section] * (section is not None), rows, presentation)  # type: ignore[list-item]


def _values(
    session: Session, name: str, op: str | None, layer: str | None
) -> tuple[str, str, dict[str, Any], str]:
    if name in METRICS:
        metric = METRICS[name]
        part = " in ".join(filter(None, (op, layer))) or "all ops"
        values = {run: metric.number(value) for run, value in part_by_run(session, metric, op, layer).items()}
        is_per_step = all(record.summary.steps for record in session.records.values())
        title = f"{name.capitalize()} of {part} per step and device" + (
            "" if is_per_step else " (or in total, without steps)"
        )
        return "time_ps" if metric == TIME else metric.column, title, values, metric.advice
    if op or layer:
        raise ProfdbError(f"An op or a layer has no {name}. Choose a metric from: {', '.join(METRICS)}.")
    column, sql, advice = _FIGURES[name]
    if sql is None:
        values = {run: record.summary.step_time_ps for run, record in session.records.items()}  # type: ignore[misc]
    else:
        values = dict(session.query(sql).rows)
    return column, name.replace("_", " ").capitalize(), values, advice


def part_by_run(
    session: Session, metric: Metric, op: str | None = None, layer: str | None = None
) -> dict[str, float]:
    """An op's or layer's amount per step and device. Names can be globs; a layer holds those beneath it."""
    tests = {
        "op": r"(op = $op or op_type = $op or op glob $op or regexp_replace(op, '\.\d+', '', 'g') = $op)",
        "layer": f"(starts_with({_LAYER} || '/', $layer || '/') or layer || '/' glob $layer || '/*')",
    }
    names = {key: name for key, name in (("op", op), ("layer", layer)) if name}
    chosen = " and ".join(tests[key] for key in names) or "true"
    stepped = [
        run for run, record in session.records.items() if "op_steps" in record.files and metric == TIME
    ]
    sources = {
        "stored.op_steps": stepped,
        f"(from op_costs where {'for_layers' if layer else 'for_ops'})": list(
            session.records.keys() - set(stepped)
        ),
    }
    values: dict[str, float] = {}
    for rows, runs in sources.items():
        sql = f"""with sums as (
                select run, side, sum({metric.column}) as amount, count(distinct (host, device)) as owners
                from {rows} where {chosen} and {metric.column} is not null group by all
            )
            select run, arg_max(
                amount / coalesce(device_steps, owners * coalesce(steps, 1)), sums.side = runs.side
            )
            from sums left join _divisors using (run, side) join runs using (run)
            where sums.side = runs.side or {metric != TIME} group by all"""
        values |= dict(session.narrowed(runs).query(sql, names).rows) if runs else {}
    if names and not values:
        _require_known(session, names)
    return values


def _require_known(session: Session, names: dict[str, str]) -> None:
    latest = session.narrowed(list(session.records)[-20:])
    for key, name in names.items():
        known = latest.query(
            f"select distinct {key} from op_costs where {key} is not null order by 1"
        ).column(key)
        known += sorted({each.partition("/")[0] for each in known} - set(known)) if key == "layer" else []
        if name not in known:
            raise unknown(key, name, known)
