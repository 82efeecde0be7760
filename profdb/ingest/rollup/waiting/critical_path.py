"""The chain of work and waiting that decides how long each step takes: the rows of `critical_path` and `path_spans`.

The path is walked backwards from the last work. Each piece of work waited for whatever became ready last:
the work before it on its stream, work on another stream, or its launch. From a launch the path follows the
host back to its last synchronisation, and from there returns to the work that the host waited for.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.ops.op_rows import op_names
from profdb.ingest.rollup.timeline.attribution import Attribution
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.stretches import EARLIEST, Stretches, joined, last_to_end, run_starts
from profdb.ingest.rollup.waiting.device_work import DeviceWork
from profdb.ingest.rollup.waiting.host_activity import Host
from profdb.model.activities import ACTIVITY_NAMES, Activity
from profdb.model.arrays import blocks, follow, group, large_blocks, look_up, members, sum_by, where
from profdb.model.profile import PS_PER_US
from profdb.model.tables import Ints, Mask, coded, from_columns, text_codes, with_columns
from profdb.model.timeline import NONE, no_links

# Work that starts this soon after it could have did not wait for another stream, or for a collective's thread.
_STREAM_SLACK_PS, _THREAD_SLACK_PS = 10 * PS_PER_US, 200 * PS_PER_US
_NAMES = ["op", "layer", "phase"]


def critical_path_rows(
    events: Events, places: Attribution, work: DeviceWork, host: Host
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Batches of both tables."""
    before, by_host = _predecessors(events, work, host)
    path = _walk(before, int(work.stretches.end_ps.argmax()))
    del before
    events.release_memory()
    has_launches, earlier_ps = (
        work.first_launched is not None,
        min(work.steps.start_ps[0], work.stretches.start_ps[path[0]]),
    )
    for part in large_blocks(len(path)):
        own = path[part]
        start, end, owner = work.stretches.take(own)
        following = work.stretches.start_ps[path[part.start + 1 : part.stop + 1]]
        np.minimum(end[: len(following)], following, out=end[: len(following)])
        names, name = _distinct(*op_names(events, places, owner))
        running = Stretches(start, end, name)
        # Before each piece of work, the host has the time until the launch, and the work waits from then on.
        since, launch, earlier_ps = np.append(earlier_ps, end[:-1]), work.launch[own], end[-1]
        launched_ps = np.where(launch >= 0, np.maximum(work.launched_ps[own], since), start)
        handed_ps = np.where(by_host[own], launched_ps, since)
        # After the last work, the host has the rest of the step.
        last_ps = max(work.steps.end_ps[-1], end[-1]) if part.stop >= len(path) else end[-1]
        hosts = Stretches(np.append(since, end[-1]), np.append(handed_ps, last_ps), np.append(launch, NONE))
        waits = Stretches(handed_ps, start, name)
        waiting = np.where(
            by_host[own], Activity.LAUNCH, Activity.QUEUED if has_launches else Activity.UNKNOWN
        )
        # A host that never waits for its device has the whole capture in one stretch.
        for window in host.windows(since[0], last_ps):
            on_host = host.during(*hosts.clipped(*window))
            blames, blame = _distinct(*host.blame(on_host.owner, np.zeros(len(on_host.owner), np.bool_)))
            totals = pa.concat_tables(
                [
                    _rows(work, running.clipped(*window), work.activity[own], names, work.side),
                    _rows(work, waits.clipped(*window), waiting, names, work.side),
                    _rows(work, on_host._replace(owner=blame), host.activity[on_host.owner], blames, "host"),
                ]
            )
            # Work that is handed over waits on its own stream.
            yield totals, _spans(events, host, Stretches(handed_ps, end, owner).clipped(*window), on_host)


def _spans(events: Events, host: Host, on_device: Stretches, on_host: Stretches) -> pa.Table:
    """Neighbours on one track are one row. Outside any op, the host is on the thread that makes the next call."""
    thread = follow(events.timeline.track, on_host.owner)
    if len(calls := np.flatnonzero(host.activity[on_host.owner] > Activity.PYTHON)):
        thread = thread[calls.take(calls.searchsorted(np.arange(len(thread))), mode="clip")]
    stream = events.timeline.track[on_device.owner]
    pieces = joined([on_device._replace(owner=stream), on_host._replace(owner=thread)])
    start_ps, end_ps, track = pieces.take(pieces.end_ps > pieces.start_ps).in_order()
    opens, tracks = run_starts(track), events.timeline.tracks
    columns = {
        "side": coded(track[opens] + 1, ["host", *(each.side for each in tracks)]),
        "track": coded(track[opens], [each.name for each in tracks]),
        "start_ps": start_ps[opens],
        "duration_ps": np.maximum.reduceat(end_ps, opens) - start_ps[opens],
    }
    return from_columns(len(opens), columns)


def _distinct(names: pa.Table, name: Ints) -> tuple[pa.Table, Ints]:
    """The path tells neither an op's kernels nor its lines apart."""
    codes, first = group(*(text_codes(names[column])[0] for column in _NAMES))
    return names.select(_NAMES), first[codes][name]


def _predecessors(events: Events, work: DeviceWork, host: Host) -> tuple[Ints, Mask]:
    """For each stretch of work, the one that it waited for, and whether the host lies between the two."""
    stretches = work.stretches
    before = no_links(len(stretches.owner))
    tracks = list(members(look_up(events.timeline.track, stretches.owner)))
    for _, its in tracks:
        before[its[1:]] = its[:-1]
    others = last_to_end(stretches, stretches.start_ps) if len(tracks) > 1 else None
    by_host = np.empty(len(before), np.bool_)
    for part in blocks(len(before)):
        ready_ps = np.where(before[part] >= 0, stretches.end_ps.take(before[part]), EARLIEST)
        by_host[part] = work.launched_ps[part] > ready_ps
        if others is not None:
            ready_ps, other = np.maximum(ready_ps, work.launched_ps[part]), others[part]
            slack_ps = (
                _STREAM_SLACK_PS
                if work.side == "device"
                else _THREAD_SLACK_PS * (work.activity[other] == Activity.COMMUNICATION.value)
            )
            crosses = (other >= 0) & (stretches.end_ps[other] > ready_ps + slack_ps)
            before[part][crosses], by_host[part][crosses] = other[crosses], False
    if work.side == "host":
        return before, np.ones(len(before), np.bool_)
    syncs = host.syncs
    awaited = last_to_end(stretches, syncs.end_ps)
    blocking = (awaited >= 0) & (stretches.end_ps[awaited] > syncs.start_ps)
    before[by_host] = follow(awaited[blocking], last_to_end(syncs.take(blocking), work.launched_ps[by_host]))
    return before, by_host


def _walk(before: Ints, last: int) -> Ints:
    """The chain that ends at `last`, in order. Most links lead to the neighbour, so it moves by whole runs."""
    run_start = np.arange(len(before), dtype=np.int32)
    run_start[before == run_start - 1] = 0
    np.maximum.accumulate(run_start, out=run_start)
    edges = np.zeros(len(before) + 1, np.int8)
    while last >= 0:
        first = run_start.item(last)
        edges[first], edges[last + 1] = 1, -1
        last = before.item(first)
    return where(np.cumsum(edges[:-1], dtype=np.int8) != 0)


def _rows(work: DeviceWork, stretches: Stretches, activity: Ints, names: pa.Table, side: str) -> pa.Table:
    """Totals by step. The stretches' owners are rows of `names`."""
    lasting = np.flatnonzero(stretches.end_ps > stretches.start_ps)
    pieces, origin = work.step_schedule.cut(stretches.start_ps[lasting], stretches.end_ps[lasting])
    stepped = pieces.owner >= 0
    pieces, origin = pieces.take(stepped), lasting[origin[stepped]]
    row, first = group(pieces.owner, stretches.owner[origin], activity[origin])
    columns = {
        "side": side,
        "step": work.step_number(pieces.owner[first]),
        "activity": coded(activity[origin[first]], ACTIVITY_NAMES),
        "duration_ps": sum_by(row, pieces.end_ps - pieces.start_ps, len(first)),
    }
    return with_columns(names.take(stretches.owner[origin[first]]), columns)
