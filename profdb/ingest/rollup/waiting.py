"""The tables that say what each device waited for."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.attribution import Attribution
from profdb.ingest.rollup.critical_path import critical_path_table
from profdb.ingest.rollup.device_work import DeviceWork, device_works
from profdb.ingest.rollup.host_activity import Host
from profdb.ingest.rollup.idle import Idle
from profdb.ingest.rollup.nesting import Events
from profdb.ingest.rollup.ops import op_names
from profdb.ingest.rollup.steps import HOST, Steps
from profdb.model.activities import STALL_PS, Activity
from profdb.model.arrays import Cover, group, sum_by
from profdb.model.tables import coded, from_columns, with_columns
from profdb.model.timeline import Role


def waiting_tables(
    events: Events, places: Attribution, steps: Steps, step_rows: pa.Table
) -> dict[str, pa.Table]:
    events.release_memory()
    if not (works := device_works(events, places, step_rows)):
        return {}
    host = Host(events, places, steps, works)
    parts = defaultdict(list)
    for work in works:
        events.release_memory()
        tables = _idle_tables(events, steps, work, host)
        events.release_memory()
        tables["critical_path"] = critical_path_table(events, places, work, host)
        for name, table in tables.items():
            parts[name].append(with_columns(table, {"device": work.device}))
    launches = {"launches": _launches(events, places, steps)} if works[0].side == "device" else {}
    return {name: pa.concat_tables(its) for name, its in parts.items()} | launches


def _idle_tables(events: Events, steps: Steps, work: DeviceWork, host: Host) -> dict[str, pa.Table]:
    idle = Idle(work, host)
    tables = {
        "step_breakdown": with_columns(_breakdown(events, steps, work, idle), {"side": work.side}),
        "idle_steps": with_columns(idle.step_table(), {"side": work.side}),
    }
    if work.side == "device":
        tables |= {"idle_gaps": idle.gap_table(), "host_syncs": _syncs(work, host, idle)}
    return tables


def _breakdown(events: Events, steps: Steps, work: DeviceWork, idle: Idle) -> pa.Table:
    start_ps, end_ps, number = work.steps
    kernel_starts = work.stretches.start_ps[events.role[work.stretches.owner] == Role.KERNEL.value]
    # A marker on the host holds the wait for its own input. Other steps have the wait for the next one's.
    is_whole = np.ones(len(number), np.bool_)
    is_whole[-1] = len(number) == 1 or (work.side == "host" and not steps.marks[HOST].fills_gaps)
    columns = {
        "step": number,
        "start_ps": start_ps,
        "duration_ps": end_ps - start_ps,
        "is_whole": is_whole,
        "kernels": np.diff(np.searchsorted(kernel_starts, [start_ps, end_ps]), axis=0)[0]
        if len(kernel_starts)
        else None,
    }
    return from_columns(len(number), columns | idle.breakdown_columns())


def _syncs(work: DeviceWork, host: Host, idle: Idle) -> pa.Table:
    """A host that is not blocked gets ahead by that time, and its lead fills the idle time that follows."""
    syncs = host.syncs.take(host.syncs.end_ps <= work.launched_ps.max())
    blocked_ps = syncs.end_ps - syncs.start_ps
    starved = idle.pieces.take(idle.cause != Activity.QUEUED)
    until_ps = np.append(syncs.start_ps[1:], work.busy.ends[-1])[: len(blocked_ps)]
    idle_ps = Cover(starved.start_ps, starved.end_ps).within(syncs.start_ps, until_ps)
    # A call that goes on long after the device has finished waits for something else.
    gained_ps = np.minimum(blocked_ps, work.busy.within(syncs.start_ps, syncs.end_ps) + STALL_PS)
    balance_ps = np.cumsum(gained_ps - idle_ps)
    lead_ps = balance_ps - np.minimum(np.minimum.accumulate(balance_ps), 0)
    filled_ps = gained_ps - np.diff(lead_ps, prepend=0)
    blames, blame = host.blame(syncs.owner, np.ones(len(blocked_ps), np.bool_))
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


def _launches(events: Events, places: Attribution, steps: Steps) -> pa.Table:
    found = np.flatnonzero(
        events.with_role(Role.KERNEL, Role.PROGRAM) & events.on_device & (events.cause >= 0)
    )
    found = found[~events.on_device[events.cause[found]]]
    # Where a trace has lost a launch, the op around it stands in, but says nothing about the delay.
    by_op = events.role[events.cause[found]] == Role.OP.value
    found = found if by_op.all() else found[~by_op]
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
