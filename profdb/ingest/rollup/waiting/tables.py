"""The tables that say what each device waited for."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.ops.op_rows import op_names
from profdb.ingest.rollup.timeline.attribution import Attribution
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import Steps
from profdb.ingest.rollup.timeline.stretches import LATEST
from profdb.ingest.rollup.waiting.critical_path import critical_path_rows
from profdb.ingest.rollup.waiting.device_time import device_time_table
from profdb.ingest.rollup.waiting.device_work import DeviceWork, device_works, time_by_work
from profdb.ingest.rollup.waiting.host_activity import Host
from profdb.ingest.rollup.waiting.idle import Idle
from profdb.ingest.rollup.waiting.step_totals import WholeSteps
from profdb.model.activities import STALL_PS
from profdb.model.arrays import Cover, group, large_blocks, look_up, sum_by, where
from profdb.model.step_time import is_last_whole
from profdb.model.tables import Ints, Tables, coded, from_columns, with_columns
from profdb.model.timeline import Role


def waiting_groups(
    events: Events, places: Attribution, steps: Steps, step_rows: pa.Table
) -> Iterator[Tables]:
    """Groups of tables that can be made side by side."""
    events.release_memory()
    if not (works := device_works(events, places, step_rows)):
        return
    events.release_memory()
    has_accelerator = works[0].side == "device"
    if has_accelerator:
        yield [("device_time", device_time_table(events, works))]
    host = Host(events, places, steps, works)
    yield _by_device(events, works, partial(_path_tables, events, places, host))
    yield _by_device(events, works, partial(_idle_tables, events, steps, host))
    del works, host
    if has_accelerator:
        yield zip(repeat("launches"), _launches(events, places, steps))


def _by_device(events: Events, works: list[DeviceWork], tables_of: Callable[[DeviceWork], Tables]) -> Tables:
    for work in works:
        for name, table in tables_of(work):
            yield name, with_columns(table, {"device": work.device})
            events.release_memory()


def _idle_tables(events: Events, steps: Steps, host: Host, work: DeviceWork) -> Tables:
    times, by_step, starved = time_by_work(work, work.steps), WholeSteps(), []
    side = {"side": work.side}
    for holes in host.blocks_until(np.append(work.busy.starts, LATEST)):
        events.release_memory()
        idle = Idle(work, host, holes)
        times |= {name: time_ps + times.get(name, 0) for name, time_ps in idle.time_by_cause().items()}
        yield from zip(repeat("idle_steps"), by_step.add(with_columns(idle.step_table(), side)))
        if work.side == "device":
            starved.append(idle.starved())
            yield "idle_gaps", idle.gap_table()
        del idle
    yield from zip(repeat("idle_steps"), by_step.rest())
    yield "step_breakdown", with_columns(_breakdown(events, steps, work, times), side)
    if work.side == "device":
        yield "host_syncs", _syncs(work, host, Cover(*map(np.concatenate, zip(*starved, strict=True))))


def _path_tables(events: Events, places: Attribution, host: Host, work: DeviceWork) -> Tables:
    by_step = WholeSteps()
    for rows, spans in critical_path_rows(events, places, work, host):
        yield "path_spans", spans
        yield from zip(repeat("critical_path"), by_step.add(rows))
    yield from zip(repeat("critical_path"), by_step.rest())


def _breakdown(events: Events, steps: Steps, work: DeviceWork, times: dict[str, Ints]) -> pa.Table:
    start_ps, end_ps, number = work.steps
    kernel_starts = work.stretches.start_ps[look_up(events.role, work.stretches.owner) == Role.KERNEL.value]
    is_whole = np.ones(len(number), np.bool_)
    is_whole[-1] = is_last_whole(len(number), work.side, steps.marked_by)
    columns = {
        "step": number,
        "start_ps": start_ps,
        "duration_ps": end_ps - start_ps,
        "is_whole": is_whole,
        "kernels": np.diff(np.searchsorted(kernel_starts, [start_ps, end_ps]), axis=0)[0]
        if len(kernel_starts)
        else None,
    }
    return from_columns(len(number), columns | times)


def _syncs(work: DeviceWork, host: Host, starved: Cover) -> pa.Table:
    """A host that is not blocked gets ahead by that time, and its lead fills the idle time that follows."""
    syncs = host.syncs.take(host.syncs.end_ps <= work.launched_ps.max())
    blocked_ps = syncs.end_ps - syncs.start_ps
    until_ps = np.append(syncs.start_ps[1:], work.busy.ends[-1])[: len(blocked_ps)]
    idle_ps = starved.within(syncs.start_ps, until_ps)
    # A call that goes on long after the device has finished waits for something else.
    gained_ps = np.minimum(blocked_ps, work.busy.within(syncs.start_ps, syncs.end_ps) + STALL_PS)
    balance_ps = np.cumsum(gained_ps - idle_ps)
    lead_ps = balance_ps - np.minimum(np.minimum.accumulate(balance_ps), 0)
    filled_ps = gained_ps - np.diff(lead_ps, prepend=0)
    blames, blame = host.blame(syncs.owner, np.ones(len(blocked_ps), np.bool_), host.lines_of(syncs))
    step = work.step_schedule.at(syncs.end_ps)
    stepped = np.flatnonzero(step >= 0)
    row, first = group(step[stepped], blame[stepped])
    totals = sum_by(row, blocked_ps[stepped], len(first))
    # What a step's calls would have filled is shared by how long each of them blocked.
    its_step, steps = step[stepped[first]], len(work.steps.owner)
    filled_in_step = sum_by(step[stepped], filled_ps[stepped], steps)
    used = filled_in_step[its_step] / sum_by(its_step, totals, steps)[its_step]
    columns = {
        "step": work.step_number(its_step),
        "occurrences": np.bincount(row, minlength=len(first)),
        "blocked_ps": totals,
        "lost_ps": np.round(totals * used).astype(np.int64),
    }
    return with_columns(blames.take(blame[stepped[first]]), columns)


def _launches(events: Events, places: Attribution, steps: Steps) -> Iterator[pa.Table]:
    found = where(events.with_role(Role.KERNEL, Role.PROGRAM) & events.on_device & (events.cause >= 0))
    found = found[~events.on_device[events.cause[found]]]
    # Where a trace has lost a launch, the op around it stands in, but says nothing about the delay.
    by_op = events.role[events.cause[found]] == Role.OP.value
    found = found if by_op.all() else found[~by_op]
    return (_launch_rows(events, places, steps, found[part]) for part in large_blocks(len(found)))


def _launch_rows(events: Events, places: Attribution, steps: Steps, found: Ints) -> pa.Table:
    launch, track, tracks = events.cause[found], events.timeline.track[found], events.timeline.tracks
    names, name = op_names(events, places, found)
    label_names = [label.name for label in events.labels]
    is_program = events.role[found] == Role.PROGRAM.value
    columns = {
        "device": coded(track, [each.device for each in tracks]),
        "track": coded(track, [each.name for each in tracks]),
        "step": steps.number_of(found),
        "op": coded(
            np.where(is_program, len(names) + events.label[found], name),
            names["op"].to_pylist() + label_names,
        ),
        "call": coded(events.label[launch], label_names),
        "start_ps": events.start_ps[found],
        "duration_ps": events.duration_ps[found],
        "delay_ps": np.maximum(events.start_ps[found] - events.end_ps(launch), 0),
    }
    return with_columns(names.take(name), columns)
