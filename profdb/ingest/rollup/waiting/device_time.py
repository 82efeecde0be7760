"""How each accelerator spent its time: the rows of `device_time`."""

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.stretches import EARLIEST, LATEST, Stretches
from profdb.ingest.rollup.waiting.collective_rows import communicates
from profdb.ingest.rollup.waiting.device_work import DeviceWork, time_by_work
from profdb.model.arrays import Cover
from profdb.model.categories import is_communication, is_compute
from profdb.model.tables import Ints, from_rows, rows_where, with_columns
from profdb.model.timeline import NONE


def device_time_table(events: Events, works: list[DeviceWork]) -> pa.Table:
    transfers = np.flatnonzero(events.labelled(communicates) & events.on_device)
    markers = np.array([event for event in events.timeline.markers if events.on_device[event]], np.int64)
    ops = events.ops[events.on_device[events.ops]]
    all_time = Stretches(np.array([EARLIEST]), np.array([LATEST]), np.array([NONE]))
    rows = []
    for work in works:
        unit = events.units.index((work.device, work.side))
        own_transfers, own_markers, own_ops = (
            each[events.unit(each) == unit] for each in (transfers, markers, ops)
        )
        extent = _cover(events, np.concatenate((own_ops, own_markers)))
        times = time_by_work(work, all_time)
        rows.append(
            {
                "device": work.device,
                "span_ps": max(int(extent.ends[-1] - extent.starts[0]), work.busy.total),
                "busy_ps": work.busy.total,
                "compute_ps": int(times["compute_ps"][0]),
                "communication_ps": _cover(events, own_transfers).total,
                "exposed_communication_ps": int(times["exposed_communication_ps"][0]),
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
