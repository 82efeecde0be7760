"""The rows of `steps`: each step's extent and input wait, on the host and on each device."""

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import HOST, Marks, Steps
from profdb.ingest.rollup.timeline.steps.batches import batches_of
from profdb.ingest.rollup.waiting.communication import communicates
from profdb.model.annotations import is_update
from profdb.model.arrays import Cover, members, sum_by, where
from profdb.model.tables import MISSING, Ints, from_columns, with_columns
from profdb.model.timeline import FETCH, Label


def step_table(events: Events, steps: Steps, stated_kind: str | None) -> pa.Table:
    stepped = steps.index[events.ops] >= 0
    ops, self_ps = events.ops[stepped], events.op_self_ps[stepped]
    on_device = events.on_device[ops]
    tables, host_wait = [], np.full(len(steps.numbers), MISSING)
    hosts = [device for device, side in events.units if side == "host"]
    if HOST in steps.marks and hosts:
        marks = steps.marks[HOST]
        if marks.fills_gaps:
            own = ops[~on_device]
            marks = _stretched(marks, _extents(events, steps, own[~events.feeds_input(own)]))
        index = np.searchsorted(steps.numbers, marks.number)
        host_wait[index] = _input_wait(events, marks)
        tables.append(_rows(hosts[0], "host", steps, marks, host_wait[index], None))
    ops, self_ps = ops[on_device], self_ps[on_device]
    infeed = events.labelled(_is_infeed)[ops]
    collective = events.labelled(communicates)[ops]
    for unit, its in members(events.unit(ops)):
        marks = steps.marks.get(unit) or _extents(events, steps, ops[its])
        index = np.searchsorted(steps.numbers, marks.number)
        infeed_ps, collective_ps = (
            sum_by(steps.index[ops[its]], self_ps[its] * kind[its], len(steps.numbers))[index]
            for kind in (infeed, collective)
        )
        wait = infeed_ps if infeed[its].any() else host_wait[index]
        tables.append(_rows(events.units[unit][0], "device", steps, marks, wait, collective_ps))
    if not tables:
        return pa.table({})
    table, batches = pa.concat_tables(tables), batches_of(events, steps, stated_kind)
    of_row = [batches[number] for number in table["step"].to_pylist()]
    columns = ("kind", "requests", "tokens", "prefill_tokens")
    table = with_columns(table, {name: [getattr(batch, name) for batch in of_row] for name in columns})
    updating = steps.number_of(where(events.labelled(is_update)))
    return with_columns(table, {"has_update": np.isin(table["step"].to_numpy(), updating)})


def _is_infeed(label: Label) -> bool:
    return (label.category or "").startswith("infeed")


def _extents(events: Events, steps: Steps, ops: Ints) -> Marks:
    """From the first to the last of these ops, for each step that has one."""
    first, last = np.full(len(steps.numbers), np.iinfo(np.int64).max), np.full(len(steps.numbers), MISSING)
    np.minimum.at(first, steps.index[ops], events.start_ps[ops])
    np.maximum.at(last, steps.index[ops], events.end_ps(ops))
    present = np.flatnonzero(last != MISSING)
    present = present[np.argsort(first[present], kind="stable")]
    return Marks(steps.numbers[present], first[present], last[present])


def _stretched(marks: Marks, work: Marks) -> Marks:
    """An unmarked step lasts until its work ends, but for input, which is made for later steps."""
    work_end = dict(zip(work.number.tolist(), work.end_ps.tolist(), strict=True))
    ends = np.maximum(marks.end_ps, [work_end.get(number, MISSING) for number in marks.number.tolist()])
    return Marks(marks.number, marks.start_ps, ends, marks.events)


def _input_wait(events: Events, marks: Marks) -> Ints:
    waits = np.flatnonzero(events.labelled(lambda label: label.host_action == FETCH) & ~events.on_device)
    if len(marks.events):
        own_thread = np.isin(events.timeline.track[waits], events.timeline.track[marks.events])
        waits = waits[own_thread | events.labelled(lambda label: label.blocks_step)[waits]]
    if not len(waits):
        return np.full(len(marks.number), MISSING)
    # Loops often fetch a batch just before they open the step. Where steps overlap, a wait counts once.
    until = np.minimum(marks.end_ps, np.append(marks.start_ps[1:], marks.end_ps[-1:]))
    since = np.append(marks.start_ps[:1], until[:-1])
    return Cover(events.start_ps[waits], events.end_ps(waits)).within(since, until)


def _rows(
    device: str, side: str, steps: Steps, marks: Marks, wait: Ints, communication: Ints | None
) -> pa.Table:
    period_ps = np.append(np.diff(marks.start_ps), MISSING)
    if side == "device":
        # Where the next step is left out, its start is unknown.
        period_ps[:-1][np.diff(np.searchsorted(steps.incomplete, marks.number)) != 0] = MISSING
    columns = {
        "device": device,
        "side": side,
        "step": marks.number,
        "start_ps": marks.start_ps,
        "duration_ps": marks.end_ps - marks.start_ps,
        "period_ps": period_ps,
        "input_wait_ps": wait,
        "communication_ps": communication,
        "marked_by": steps.marked_by,
    }
    return from_columns(len(marks.number), columns)
