"""Where a run shows a finding, a part of its step, or a name at its worst."""

from typing import NamedTuple

from profdb.model.activities import STALL_PS
from profdb.query.session import Session
from profdb.web.timeline.steps import COLUMNS, Step


class Search(NamedTuple):
    # For the reader.
    what: str
    # Its rows are stretches: host, device, source, start_ps, duration_ps, and a `size` that says how bad each is.
    sql: str


class Example(NamedTuple):
    what: str
    step: Step
    start_ps: int
    duration_ps: int


def _longest(what: str, view: str, condition: str) -> Search:
    columns = "host, device, source, start_ps, duration_ps, duration_ps as size"
    return Search(what, f"select {columns} from {view} where {condition}")


def _gap(cause: str) -> Search:
    return _longest(f"the longest idle gap whose cause is {cause}", "idle_gaps", f"cause = '{cause}'")


def _step(part: str, column: str) -> Search:
    columns = f"host, device, source, start_ps, duration_ps, {column} as size"
    return Search(f"the step with the most {part}", f"select {columns} from results.shown_steps")


def _idle(cause: str) -> list[Search]:
    return [_gap(cause), _step(f"idle time whose cause is {cause}", f"idle_{cause}_ps")]


_EVENT = _longest("the longest event of that name", "events", "name = $name")
_LIKE_EVENT = _longest("the longest event with that in its name", "events", "contains(name, $name)")
_LAYER = _longest(
    "the longest stretch of that layer", "layer_spans", "starts_with(layer || '/', $name || '/')"
)
# A finding may name an op with its shapes.
_KERNEL = _longest("the longest kernel of that op", "launches", "op = split_part($name, ' [', 1)")
_SOFTMAX = _longest("the longest softmax", "launches", "op ilike '%softmax%' or kernel ilike '%softmax%'")
_COLLECTIVE = _longest("the longest collective", "collectives", "$name in (collective, 'collectives', '')")
_COPY = _longest(
    "the longest copy",
    "events",
    "device <> 'CPU' and name in "
    "(select coalesce(kernel, op) from stored.op_metrics where category = 'memory copy' or category like 'copy-%')",
)
_OPTIMIZER = _longest("the longest stretch of the optimizer", "layer_spans", "phase = 'optimizer'")
_STALL = _longest(
    "the longest idle gap in that place",
    "idle_gaps",
    "cause <> 'queued' and coalesce(op, layer, source_line, \"call\", 'code outside any op') = $name",
)
_SLICES_OF_A_STEP = 20
_SHORT_GAPS = Search(
    "the stretch with the most idle time in short gaps",
    f"""
    select
        host, device, source, min(start_ps) as start_ps, max(start_ps + duration_ps) - min(start_ps) as duration_ps,
        sum(duration_ps) as size
    from idle_gaps
    where cause in ('host', 'python', 'queued') and duration_ps < {STALL_PS}
    group by host, device, source, step,
        start_ps // (select median(duration_ps)::bigint // {_SLICES_OF_A_STEP} + 1 from results.shown_steps)
    """,
)
_BY_NAME = [_EVENT, _LAYER, _KERNEL, _LIKE_EVENT, _COLLECTIVE]
_OF_WORK = [_KERNEL, *_BY_NAME]
# By the kind of a finding, or the part of a step. The first search that finds something counts.
_SEARCHES = {
    "input": [_gap("input"), *_BY_NAME, *_idle("input")],
    "allocation": [_gap("memory"), *_BY_NAME],
    "compile": [_gap("compile"), *_BY_NAME, *_idle("compile")],
    "launch": [_SHORT_GAPS],
    "stall": [_STALL, *_BY_NAME, *_idle("python")],
    "communication": [_COLLECTIVE, _step("exposed communication", "exposed_communication_ps")],
    "optimizer": [_LIKE_EVENT, _OPTIMIZER],
    "attention": [_LAYER, _SOFTMAX],
    **dict.fromkeys(("alignment", "fusion", "precision", "sampling"), _OF_WORK),
    "part: compute": [_step("compute", "compute_ps")],
    "part: exposed communication": [_COLLECTIVE, _step("exposed communication", "exposed_communication_ps")],
    "part: copy": [_COPY, _step("copies", "copy_ps")],
    **{
        f"part: idle: {cause}": _idle(cause)
        for cause in (
            "queued",
            "input",
            "sync",
            "compile",
            "memory",
            "communication",
            "python",
            "host",
            "unknown",
        )
    },
}
# Enough that some lie in counted steps, however slow the warm-up was.
_CANDIDATES = 500
# A host's call serves the step of any of its devices, and may come a little before it.
_WORST = f"""
    with found as (
        select
            row_number() over () as number, host as its_host, device as its_device, source as its_source,
            start_ps as its_start_ps, duration_ps as its_duration_ps, size
        from (from ({{search}}) where size > 0 and duration_ps > 0 order by size desc, start_ps limit {_CANDIDATES})
    ),

    placed as (
        select
            *, its_start_ps + its_duration_ps // 2 as middle_ps,
            greatest(start_ps - middle_ps, middle_ps - start_ps - duration_ps, 0) as distance_ps
        from found
        join results.shown_steps on its_source = source and its_host is not distinct from host
            and its_device in (device, 'CPU')
        qualify row_number() over (partition by number order by distance_ps, device) = 1
    )

    select its_start_ps, its_duration_ps, {COLUMNS}
    from placed
    order by is_counted and distance_ps < duration_ps desc, size desc, its_start_ps
    limit 1
"""
_LONGEST_WAIT = """
    select match from collective_waits
    where rank_text(last_host, last_device) = $name
    order by step in (select step from _counted_steps) desc, wait_ps desc
    limit 1
"""
_OF_EVENT = """
    select w.match
    from collective_waits as w
    join (from events where id = $event) as e on (e.host, e.source) is not distinct from (w.host, w.source)
        and e.device in (w.device, 'CPU')
        and w.start_ps <= e.start_ps + e.duration_ps and e.start_ps <= w.start_ps + w.duration_ps
    order by abs(w.start_ps - e.start_ps) + abs(w.duration_ps - e.duration_ps)
    limit 1
"""


def worst_example(session: Session, subject: str, name: str) -> Example | None:
    """`session` holds one run. A kind of finding that has no search of its own is looked for by its name."""
    (record,) = session.records.values()
    for search in _SEARCHES.get(subject, _BY_NAME) if "step_breakdown" in record.files else _BY_NAME:
        if rows := session.rows(_WORST.format(search=search.sql), name=name):
            start_ps, duration_ps, *step = rows[0]
            return Example(search.what, Step(*step), start_ps, duration_ps)
    return None


def longest_wait_for(session: Session, rank: str) -> int | None:
    """The `match` of the collective in which the others wait longest for this rank."""
    return next((match for (match,) in session.rows(_LONGEST_WAIT, name=rank)), None)


def collective_of(session: Session, event: int | None) -> int | None:
    return next((match for (match,) in session.rows(_OF_EVENT, event=event)), None)
