"""The rows of `collectives`."""

import re

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import Steps
from profdb.ingest.rollup.waiting.communication import (
    TELLING_LEVELS,
    collective_call,
    communicates,
    is_copied_transfer,
)
from profdb.model.arrays import (
    Cover,
    follow,
    group,
    is_among,
    members,
    nearest_from,
    rank_within,
    sum_by,
    where,
)
from profdb.model.categories import category_of, is_compute
from profdb.model.collectives import BARRIER, Collective, collective_kind, direction_of, is_barrier
from profdb.model.kernel_families import PRODUCTS
from profdb.model.ranks import rank_host
from profdb.model.scopes import place_of
from profdb.model.tables import MISSING, Ints, Mask, coded, from_columns, from_rows
from profdb.model.timeline import NONE, Label, Role


def collective_table(events: Events, steps: Steps) -> pa.Table:
    only_enqueues = events.labelled(lambda label: label.collective and label.collective.only_enqueues)
    found = _found(events, only_enqueues)
    if not len(found):
        return pa.table({})
    found = found[np.argsort(events.start_ps[found], kind="stable")]
    row, first = _rows(events, found)
    duration_ps = sum_by(row, events.duration_ps[found], len(first))
    exposed_ps = sum_by(row, _exposed_ps(events, found), len(first))
    start_ps = events.start_ps[found[first]]
    # A copy says what its collective is, and a barrier does not.
    is_copy = events.labelled(is_copied_transfer)[found]
    first[row[is_copy]] = where(is_copy)
    found = found[first]
    details = _described(events, found)
    unit, step = events.unit(found), steps.number_of(found)
    kind, group_name = (
        details[name].combine_chunks().indices.fill_null(-1).to_numpy()
        for name in ("collective", "group_name")
    )
    columns = {name: details[name] for name in details.column_names} | {
        "device": coded(unit, [device for device, _ in events.units]),
        "step": step,
        "sequence": rank_within(group(unit, step, kind, group_name)[0]),
        "start_ps": start_ps,
        "duration_ps": np.where(only_enqueues[found], MISSING, duration_ps),
        "exposed_ps": np.where(events.on_device[found], exposed_ps, MISSING),
        "is_in_forward": _are_in_forward(events, steps, found),
    }
    return from_columns(len(found), columns)


def _found(events: Events, only_enqueues: Mask) -> Ints:
    # gloo and XLA's CPU backend move the data in the host's own threads.
    found = np.flatnonzero(
        events.labelled(lambda label: label.collective) & ~only_enqueues & ~events.on_device
    )
    if events.on_device.any():
        on_device = np.flatnonzero(events.labelled(communicates) & events.on_device)
        return np.concatenate((found, _once_each(events, on_device)))
    if len(found):
        return found
    # Without the devices' side, the enqueues still tell what was sent, but not how long that took.
    has_kind = events.labelled(lambda label: label.collective and label.collective.kind)
    found = np.flatnonzero(has_kind)
    return np.setdiff1d(found, nearest_from(events.up[found], events.up, has_kind))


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


def _rows(events: Events, found: Ints) -> tuple[Ints, Ints]:
    """Each event's row, and each row's first event. The copies and barriers of one call are one collective."""
    is_copy = events.labelled(is_copied_transfer)[found]
    if not is_copy.any():
        return np.arange(len(found)), np.arange(len(found))
    call = collective_call(events, found)
    is_joined = is_among(call, call[is_copy])
    return group(np.where(is_joined, call, found), events.unit(found))


def _exposed_ps(events: Events, found: Ints) -> Ints:
    """`found` is in order of time. Where collectives overlap, the time counts for the one that began first."""
    exposed_ps = np.zeros(len(found), np.int64)
    computes = events.labelled(
        lambda label: label.role in (Role.KERNEL, Role.OP) and is_compute(category_of(label), label.op)
    )
    computing = where(computes & events.on_device)
    unit_of_computing = events.unit(computing)
    for unit, its in members(events.unit(found)):
        end_ps = events.end_ps(found[its])
        earlier_ps = np.append(0, np.maximum.accumulate(end_ps)[:-1])
        start_ps = np.clip(earlier_ps, events.start_ps[found[its]], end_ps)
        own = computing[unit_of_computing == unit]
        hidden_ps = Cover(events.start_ps[own], events.end_ps(own)).within(start_ps, end_ps)
        exposed_ps[its] = end_ps - start_ps - hidden_ps
    return exposed_ps


def _are_in_forward(events: Events, steps: Steps, found: Ints) -> Mask:
    """By a compiler's scope, or else by the host's ops before and after the call, up to the step's backward pass."""
    by_scope = events.labelled(
        lambda label: label.role != Role.SCOPE and label.scope and place_of(label.scope).phase == "forward"
    )
    never_ps = np.iinfo(np.int64).max

    def first_ps(chosen: Ints, sign: int = 1) -> Ints:
        """By step, with an extra last slot for what lies outside all."""
        times_ps = np.full(len(steps.numbers) + 1, never_ps)
        np.minimum.at(times_ps, steps.index[chosen], sign * events.start_ps[chosen])
        return np.asarray(sign * times_ps)

    backward_ps = first_ps(
        where(events.labelled(lambda label: label.phase == "backward") & ~events.on_device)
    )
    is_model = events.labelled(lambda label: label.role == Role.OP and category_of(label) in PRODUCTS)
    products = where(is_model & ~events.on_device)
    products = products[events.start_ps[products] < backward_ps[steps.index[products]]]
    launch, step = events.cause[found], steps.index[found]
    called_ps = events.start_ps[np.where(launch == NONE, found, launch)]
    is_between = (first_ps(products)[step] < called_ps) & (called_ps < first_ps(products, -1)[step])
    in_forward: Mask = by_scope[found] | (is_between & (step >= 0))
    return in_forward


def _described(events: Events, found: Ints) -> pa.Table:
    is_described = events.labelled(lambda label: label.collective)
    levels = [found]
    while len(levels) < TELLING_LEVELS:
        levels.append(nearest_from(follow(events.up, levels[-1]), events.up, is_described))
    chain = [follow(events.label, each) for each in levels]
    groups, first = group(*chain)
    return from_rows(
        _details([events.labels[code] for code in codes if code >= 0])
        for codes in zip(*(each[first].tolist() for each in chain), strict=True)
    ).take(groups)


def _details(chain: list[Label]) -> dict[str, object]:
    label = chain[0]
    kinds, group_names, group_sizes, sizes, _, peers = (
        [fact for fact in told if fact is not None]
        for told in zip(*(each.collective or Collective() for each in chain), strict=True)
    )
    # NCCL runs several kinds with one kernel, so the kernel's name comes late.
    known = [
        collective_kind(name)
        for name in (*kinds, label.op_type, label.name, label.op, label.category)
        if name
    ]
    kind = next((kind for kind in known if kind not in (None, "other")), next(iter(kinds), "other"))
    moves_nothing = is_barrier(label.kernel or "")
    return {
        "collective": BARRIER if moves_nothing else kind,
        "name": label.kernel or label.op or label.name,
        "group_name": next(iter(group_names), None),
        "group_size": next(iter(group_sizes), None),
        "size_bytes": None if moves_nothing or BARRIER in kinds else max(sizes, default=None),
        "direction": next(filter(None, map(direction_of, kinds)), None),
        "peer": next(map(rank_host, peers), None),
    }
