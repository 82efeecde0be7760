"""How each accelerator spent its time: the rows of `device_time`."""

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.waiting.collective_rows import communicates
from profdb.model.arrays import Cover, members
from profdb.model.categories import category_of, is_communication, is_compute
from profdb.model.tables import Ints, Mask, from_rows, rows_where, with_columns


def device_time_table(events: Events) -> pa.Table:
    on_device = events.on_device[events.ops]
    if not on_device.any():
        return pa.table({})
    ops, self_ps = events.ops[on_device], events.op_self_ps[on_device]
    computes = events.labelled(lambda label: is_compute(category_of(label), label.op))[ops]
    transfers = np.flatnonzero(events.labelled(communicates) & events.on_device)
    markers = np.array([event for event in events.timeline.markers if events.on_device[event]], np.int64)
    rows = []
    for unit, its in members(events.unit(ops)):
        own, own_self_ps = ops[its], self_ps[its]
        busy_ps = _occupied(events, own, own_self_ps, np.ones(len(own), np.bool_))[1]
        compute, compute_ps = _occupied(events, own, own_self_ps, computes[its])
        communication = _cover(events, transfers[events.unit(transfers) == unit])
        extent = _cover(events, np.concatenate((own, markers[events.unit(markers) == unit])))
        hidden_ps = int(compute.within(communication.starts, communication.ends).sum())
        rows.append(
            {
                "device": events.units[unit][0],
                "span_ps": max(int(extent.ends[-1] - extent.starts[0]), busy_ps),
                "busy_ps": busy_ps,
                "compute_ps": compute_ps,
                "communication_ps": communication.total,
                "exposed_communication_ps": communication.total - hidden_ps,
            }
        )
    return from_rows(rows)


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


def _occupied(events: Events, ops: Ints, self_ps: Ints, chosen: Mask) -> tuple[Cover, int]:
    """Streams overlap, so innermost ops count by their union. A loop adds only its own time."""
    innermost = self_ps == events.duration_ps[ops]
    cover = _cover(events, ops[chosen & innermost])
    return cover, cover.total + int(self_ps[chosen & ~innermost].sum())
