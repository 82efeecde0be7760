"""One figure over runs, in date order."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from profdb.compare.causes import names
from profdb.compare.load.figures import RUN_METRICS, run_metric_name
from profdb.compare.load.metrics import METRICS
from profdb.model.errors import ProfdbError, unknown
from profdb.query.results import Result
from profdb.query.selection import require_tag
from profdb.query.session import Session
from profdb.render.presentation import Presentation

TREND_METRICS = (*RUN_METRICS, *METRICS)
_TITLES = {
    "samples_per_s": "Rate of samples",
    "tokens_per_s": "Rate of tokens",
    "mfu": "Model flops utilization",
}
_TITLES["idle"] = "Time idle in a step"
# The causes that `check` names and that are no op: the metric, and the layer, that follow each.
_RUN_WIDE = dict.fromkeys(names.RUN_WIDE, ("step_time", None)) | {
    names.INPUT: ("input_wait", None),
    names.COMPILATION: ("time", "(compile)"),
    names.EVERYTHING: ("time", None),
    names.COMMUNICATION: ("exposed_communication", None),
    names.PEAK: ("peak_memory", None),
}


def trend(session: Session, metric: str | None, op: str | None, layer: str | None, by: str | None) -> Result:
    if op in _RUN_WIDE and not layer:
        (metric, layer), op = _RUN_WIDE[op], None
    name = run_metric_name(metric or ("time" if op or layer else "step_time"))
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
        # It needs numpy, which a run's own figures do without.
        from profdb.compare.load.parts_by_run import part_by_run

        metric = METRICS[name]
        part = " in ".join(filter(None, (op, layer))) or "all ops"
        values = {run: metric.number(value) for run, value in part_by_run(session, metric, op, layer).items()}
        is_per_step = all(record.summary.steps for record in session.records.values())
        title = f"{name.capitalize()} of {part} per step and device" + (
            "" if is_per_step else " (or in total, without steps)"
        )
        return metric.column, title, values, metric.advice
    if op or layer:
        raise ProfdbError(f"An op or a layer has no {name}. Choose a metric from: {', '.join(METRICS)}.")
    figure = RUN_METRICS[name]
    return (
        figure.column,
        _TITLES.get(name, name.replace("_", " ").capitalize()),
        figure.by_run(session),
        figure.advice,
    )
