"""How each accelerator spent its time: the rows of `device_time` and `collectives`."""

import re

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.nesting import Events
from profdb.ingest.rollup.steps import Steps
from profdb.model.arrays import Cover, follow, group, members, nearest_from, rank_within
from profdb.model.categories import category_of, collective_kind, is_communication, is_compute
from profdb.model.tables import Ints, Mask, coded, from_columns, from_rows, rows_where, with_columns
from profdb.model.timeline import Collective, Label, Role


def communicates(label: Label) -> bool:
    return label.role in (Role.OP, Role.KERNEL, Role.ASYNC) and is_communication(category_of(label), label.op)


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


def collective_table(events: Events, steps: Steps) -> pa.Table:
    is_described = events.labelled(lambda label: label.collective)

    def described_above(inner: Ints) -> Ints:
        return nearest_from(follow(events.up, inner), events.up, is_described)

    if events.on_device.any():
        found = _once_each(events, np.flatnonzero(events.labelled(communicates) & events.on_device))
    else:
        # Without an accelerator, collectives run in the host's own threads.
        found = np.flatnonzero(is_described)
        found = found[described_above(found) < 0]
    if not len(found):
        return pa.table({})
    found = found[np.argsort(events.start_ps[found], kind="stable")]
    # A kernel, its launcher and the op around that can each tell a part of the facts.
    inner = described_above(found)
    chain = [follow(events.label, each) for each in (found, inner, described_above(inner))]
    groups, first = group(*chain)
    details = from_rows(
        _details([events.labels[code] for code in codes if code >= 0])
        for codes in zip(*(each[first].tolist() for each in chain), strict=True)
    ).take(groups)
    unit, step = events.unit(found), steps.number_of(found)
    kind, group_name = (
        details[name].combine_chunks().indices.fill_null(-1).to_numpy()
        for name in ("collective", "group_name")
    )
    columns = {name: details[name] for name in details.column_names} | {
        "device": coded(unit, [device for device, _ in events.units]),
        "step": step,
        "sequence": rank_within(group(unit, step, kind, group_name)[0]),
        "start_ps": events.start_ps[found],
        "duration_ps": events.duration_ps[found],
    }
    return from_columns(len(found), columns)


def _once_each(events: Events, found: Ints) -> Ints:
    """A TPU starts a collective with one op and awaits it with another. The span of both counts, else the wait."""

    def ops_named(pattern: str) -> Mask:
        return events.labelled(lambda label: label.role == Role.OP and re.search(pattern, label.op or ""))[
            found
        ]

    unit = events.unit(found)
    has_spans = np.isin(unit, unit[events.role[found] == Role.ASYNC.value])
    return found[~ops_named(r"(-start|^send|^recv)(\.|$)") & ~(has_spans & ops_named(r"-done(\.|$)"))]


def _details(chain: list[Label]) -> dict[str, object]:
    label = chain[0]
    facts = zip(*(each.collective or Collective() for each in chain), strict=True)
    stated = Collective(*(next((fact for fact in told if fact is not None), None) for told in facts))
    kinds = [collective_kind(name) for name in (stated.kind, label.name, label.op, label.category) if name]
    return {
        "collective": next((kind for kind in kinds if kind not in (None, "other")), stated.kind or "other"),
        "name": label.kernel or label.op or label.name,
        "group_name": stated.group_name,
        "group_size": stated.group_size,
        "size_bytes": stated.size_bytes,
    }
