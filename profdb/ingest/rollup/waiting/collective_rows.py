"""Which events are communication, and the rows of `collectives`."""

import re

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import Steps
from profdb.model.arrays import follow, group, nearest_from, rank_within
from profdb.model.categories import COMMUNICATION, category_of, infer_category, is_communication
from profdb.model.collectives import Collective, collective_kind
from profdb.model.tables import MISSING, Ints, Mask, coded, from_columns, from_rows
from profdb.model.timeline import Label, Role

_WORK = (Role.OP, Role.KERNEL, Role.ASYNC, Role.OFFLOADED)
# A kernel, its backend's annotation, PyTorch's record of it and the op can each tell a part of the facts.
_TELLING_LEVELS = 4


def communicates(label: Label) -> bool:
    return label.role in _WORK and is_communication(category_of(label), label.op)


def mark_launched_collectives(events: Events) -> None:
    """A kernel that a collective op launched is communication, even if nobody knows its name."""
    if not any(label.collective and label.collective.only_enqueues for label in events.labels):
        return
    kernels = np.flatnonzero(events.labelled(lambda label: label.role == Role.KERNEL and not label.category))
    launcher = follow(events.label, events.op_around(kernels))
    enqueued = np.array([*(label.collective is not None for label in events.labels), False])[launcher]
    kernels, launcher = kernels[enqueued], launcher[enqueued]

    def marked(label: Label, by: int) -> Label:
        is_collective = infer_category(events.labels[by].op_type, label.kernel) == COMMUNICATION
        return label._replace(category=COMMUNICATION) if is_collective else label

    events.relabel(kernels, launcher, marked)


def collective_table(events: Events, steps: Steps) -> pa.Table:
    is_described = events.labelled(lambda label: label.collective)

    def described_above(inner: Ints) -> Ints:
        return nearest_from(follow(events.up, inner), events.up, is_described)

    only_enqueues = events.labelled(lambda label: label.collective and label.collective.only_enqueues)
    # gloo and XLA's CPU backend move the data in the host's own threads.
    found = np.flatnonzero(is_described & ~only_enqueues & ~events.on_device)
    if events.on_device.any():
        on_device = np.flatnonzero(events.labelled(communicates) & events.on_device)
        found = np.concatenate((found, _once_each(events, on_device)))
    elif not len(found):
        # Without the devices' side, the enqueues still tell what was sent, but not how long that took.
        has_kind = events.labelled(lambda label: label.collective and label.collective.kind)
        found = np.flatnonzero(has_kind)
        found = np.setdiff1d(found, nearest_from(events.up[found], events.up, has_kind))
    if not len(found):
        return pa.table({})
    found = found[np.argsort(events.start_ps[found], kind="stable")]
    levels = [found]
    while len(levels) < _TELLING_LEVELS:
        levels.append(described_above(levels[-1]))
    chain = [follow(events.label, each) for each in levels]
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
        "duration_ps": np.where(only_enqueues[found], MISSING, events.duration_ps[found]),
    }
    return from_columns(len(found), columns)


def _once_each(events: Events, found: Ints) -> Ints:
    """A TPU starts a collective with one op and awaits it with another. The span of both counts, else the wait."""

    def ops_named(pattern: str) -> Mask:
        return events.labelled(lambda label: label.role == Role.OP and re.search(pattern, label.op or ""))[
            found
        ]

    unit, role = events.unit(found), events.role[found]
    has_spans = np.isin(unit, unit[role == Role.ASYNC.value])
    repeats = ops_named(r"(-start|^send|^recv)(\.|$)") | (has_spans & ops_named(r"-done(\.|$)"))
    return found.compress(~repeats & (role != Role.OFFLOADED.value))


def _details(chain: list[Label]) -> dict[str, object]:
    label = chain[0]
    kinds, group_names, group_sizes, sizes, _ = (
        [fact for fact in told if fact is not None]
        for told in zip(*(each.collective or Collective() for each in chain), strict=True)
    )
    # NCCL runs several kinds with one kernel, so the kernel's name comes late.
    known = [
        collective_kind(name)
        for name in (*kinds, label.op_type, label.name, label.op, label.category)
        if name
    ]
    return {
        "collective": next(
            (kind for kind in known if kind not in (None, "other")), next(iter(kinds), "other")
        ),
        "name": label.kernel or label.op or label.name,
        "group_name": next(iter(group_names), None),
        "group_size": next(iter(group_sizes), None),
        "size_bytes": max(sizes, default=None),
    }
