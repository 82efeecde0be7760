"""How each accelerator spent its time: the rows of `device_time`."""

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.holes import left_over
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.stretches import EARLIEST, LATEST, Stretches
from profdb.ingest.rollup.waiting.communication import communicates
from profdb.ingest.rollup.waiting.device_work import DeviceWork, time_by_work
from profdb.model.arrays import Cover
from profdb.model.categories import is_communication, is_compute
from profdb.model.tables import Ints, Mask, from_rows, rows_where, with_columns
from profdb.model.timeline import NONE


def device_time_table(events: Events, works: list[DeviceWork]) -> pa.Table:
    transfers = np.flatnonzero(events.labelled(communicates) & events.on_device)
    markers = np.array([event for event in events.timeline.markers if events.on_device[event]], np.int64)
    ops = events.ops[events.on_device[events.ops]]
    all_time = Stretches(np.array([EARLIEST]), np.array([LATEST]), np.array([NONE]))
    is_older = left_over(events)
    rows = []
    for work in works:
        unit = events.units.index((work.device, work.side))
        own_transfers, own_markers, own_ops = (
            each[events.unit(each) == unit] for each in (transfers, markers, ops)
        )
        extent = _cover(events, np.concatenate((own_ops, own_markers)))
        span_ps = int(extent.ends[-1] - extent.starts[0]) - _lost_ps(work)
        times = time_by_work(work, all_time)
        rows.append(
            {
                "device": work.device,
                "span_ps": max(span_ps, work.busy.total),
                "busy_ps": work.busy.total,
                "compute_ps": int(times["compute_ps"][0]),
                "communication_ps": _cover(events, own_transfers).total,
                "left_over_span_ps": _left_over_span_ps(work, is_older[work.stretches.owner]),
                "left_over_ps": int(events.duration_ps[own_ops[is_older[own_ops]]].sum()),
                "exposed_communication_ps": int(times["exposed_communication_ps"][0]),
            }
        )
    return from_rows(rows)


def _lost_ps(work: DeviceWork) -> int:
    """The pauses in which lost kernels may have run."""
    if not len(work.lost_ps):
        return 0
    since_ps, until_ps = work.busy.ends[:-1], work.busy.starts[1:]
    hides_work = work.may_hide_work(work.stretches.start_ps.searchsorted(until_ps), until_ps)
    return int((until_ps - since_ps)[hides_work].sum())


def _left_over_span_ps(work: DeviceWork, is_older: Mask) -> int:
    """The time until the capture's own work starts, and that in which only older kernels run after that."""
    if not is_older.any() or is_older.all():
        return 0
    own = Cover(*work.stretches.take(~is_older)[:2])
    later_ps = int(work.busy.within(own.starts[:1], work.busy.ends[-1:])[0]) - own.total
    return int(own.starts[0] - work.busy.starts[0]) + later_ps


def with_time_split(device_time: pa.Table, ops: pa.Table) -> pa.Table:
    """Split a summary's busy time by its ops' categories. A TPU core runs one op at a time."""
    if "self_time_ps" not in ops.column_names:
        return device_time
    rows = rows_where(ops, "side", "device").select(["category", "op", "self_time_ps"]).to_pylist()
    compute_ps, communication_ps = (
        sum(row["self_time_ps"] or 0 for row in rows if test(row["category"], row["op"]))
        for test in (is_compute, is_communication)
    )
    split = {"communication_ps": communication_ps, "exposed_communication_ps": communication_ps}
    return with_columns(device_time, {"compute_ps": compute_ps, **split})


def _cover(events: Events, chosen: Ints) -> Cover:
    start = events.exact_start_ps[chosen]
    return Cover(start, start + events.duration_ps[chosen])
