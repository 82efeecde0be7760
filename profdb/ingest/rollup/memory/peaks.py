"""Pairing allocations with frees, and finding each allocator's peak."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profdb.ingest.rollup.memory.growth import growth_by_allocator
from profdb.ingest.rollup.memory.purposes import find_purposes
from profdb.ingest.rollup.ops.naming import with_names
from profdb.ingest.rollup.timeline.attribution import Attribution
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import Steps
from profdb.io.paging import paged
from profdb.model.arrays import follow, group, members
from profdb.model.purposes import PURPOSES
from profdb.model.tables import MISSING, Ints, coded, from_columns, from_rows, has_values, with_columns
from profdb.model.timeline import NONE, Label, MemoryEvents


def memory_tables(
    memory: MemoryEvents, context: tuple[Events, Attribution, Steps] | None
) -> dict[str, pa.Table]:
    release = context[0].release_memory if context else lambda: None
    growth = {}
    if context is not None and memory.event is not None:
        growth = growth_by_allocator(memory, context[2].index[memory.event])
    freed_by, peak_at = paged(_freed_by(memory)), _peaks(memory)
    release()
    details = with_names("allocations", from_columns(len(freed_by), _details(memory, context)))
    gradient_bytes: dict[int, int] = {}
    release()
    if has_values(details, "phase"):
        purpose, gradient_bytes = find_purposes(memory, details["phase"], freed_by)
        stated = [details["purpose"].cast(pa.string())] if "purpose" in details.column_names else []
        details = with_columns(
            details, {"purpose": pc.coalesce(*stated, coded(purpose, PURPOSES).cast(pa.string()))}
        )
    release()
    made = np.flatnonzero(memory.is_free == 0)
    failed_at = np.array([memory.failed_after.get(code, 0) - 1 for code in range(len(memory.allocators))])

    def held_at(moments: Ints) -> pa.Array:
        moment = moments[memory.allocator[made]]
        is_held = (made <= moment) & ((freed_by[made] == NONE) | (freed_by[made] > moment))
        return pa.array(is_held, mask=(moment == NONE) | (memory.address[made] == MISSING))

    columns = _owners(memory, made) | {
        "requested_bytes": memory.requested_bytes[made],
        "allocated_bytes": memory.allocated_bytes[made],
        "time_ps": memory.time_ps[made],
        "freed_ps": np.where(freed_by[made] >= 0, memory.time_ps[freed_by[made]], MISSING),
        "held_at_peak": held_at(peak_at),
        "held_at_failure": held_at(failed_at),
    }
    columns |= {name: details[name].take(made) for name in details.column_names}
    measured = np.flatnonzero((memory.in_use_bytes != MISSING) & (memory.time_ps != MISSING))
    usage = _owners(memory, measured) | {
        "time_ps": memory.time_ps[measured],
        "in_use_bytes": memory.in_use_bytes[measured],
        "reserved_bytes": None if memory.reserved_bytes is None else memory.reserved_bytes[measured],
    }
    peaks = [_peak_row(memory, at) for at in peak_at.tolist() if at != NONE]
    for row, allocator in zip(peaks, np.flatnonzero(peak_at != NONE).tolist(), strict=True):
        row |= {"growth_bytes": growth.get(allocator), "gradient_bytes": gradient_bytes.get(allocator)}
    return {
        "allocations": from_columns(len(made), columns),
        "memory_usage": from_columns(len(measured), usage),
        "memory_peaks": from_rows(peaks),
    }


def _details(memory: MemoryEvents, context: tuple[Events, Attribution, Steps] | None) -> dict[str, Any]:
    """Columns of `allocations`, for the frees too."""
    columns: dict[str, Any] = dict(memory.details)
    if context is not None and memory.event is not None:
        events, places, steps = context
        columns["step"] = steps.number_of(memory.event)
        if not has_values(pa.table(memory.details), "op"):
            columns |= _enclosing_ops(events, places, memory.event)
    return columns


def _owners(memory: MemoryEvents, chosen: Ints) -> dict[str, Any]:
    return {
        "device": coded(memory.allocator[chosen], [allocator.device for allocator in memory.allocators]),
        "allocator": coded(memory.allocator[chosen], [allocator.name for allocator in memory.allocators]),
    }


def _freed_by(memory: MemoryEvents) -> Ints:
    """For each allocation, the next event at its address if that is a free."""
    block = group(memory.allocator, memory.address)[0]
    order = np.argsort(block, kind="stable")
    this, following = order[:-1], order[1:]
    paired = (
        (block[this] == block[following])
        & (memory.is_free[following] != 0)
        & (memory.address[this] != MISSING)
    )
    freed_by = np.full(len(block), NONE)
    freed_by[this[paired]] = following[paired]
    return freed_by


def _peaks(memory: MemoryEvents) -> Ints:
    """For each allocator, the event after which it first held the most."""
    peak_at = np.full(len(memory.allocators), NONE)
    for allocator, its in members(memory.allocator):
        highest = its[memory.in_use_bytes[its].argmax()]
        if memory.in_use_bytes[highest] != MISSING:
            peak_at[allocator] = highest
    return peak_at


def _peak_row(memory: MemoryEvents, at: int) -> dict[str, Any]:
    allocator = memory.allocators[memory.allocator[at]]
    lifetime = MISSING
    if memory.lifetime_peak_bytes is not None:
        lifetime = memory.lifetime_peak_bytes[memory.allocator == memory.allocator[at]].max()
    numbers = {
        "peak_bytes": memory.in_use_bytes[at],
        "time_ps": memory.time_ps[at],
        "lifetime_peak_bytes": lifetime,
    }
    known = {name: None if value == MISSING else int(value) for name, value in numbers.items()}
    return {"device": allocator.device, "allocator": allocator.name, **known}


def _enclosing_ops(events: Events, places: Attribution, instants: Ints) -> dict[str, pa.Array]:
    op = events.op_around(instants)
    only_allocates = events.labelled(lambda label: label.only_allocates)
    for _ in range(2):
        above = events.op_around(follow(events.up, op))
        op = np.where((op >= 0) & only_allocates[op] & (above >= 0), above, op)
    label, context = follow(events.label, op), places.context[instants]
    keys = label, context, places.line_codes(instants)
    groups, first = group(*keys)
    rows = []
    for its_label, its_context, its_line in zip(*(key[first].tolist() for key in keys), strict=True):
        owner = events.labels[its_label] if its_label >= 0 else Label("")
        scope, place = places.place(owner, its_context)
        rows.append(
            {
                "op": owner.op,
                "op_type": owner.op_type,
                "scope": scope,
                "layer": place.layer,
                "phase": place.phase,
                "source_line": owner.source_line or places.source_line(its_line),
            }
        )
    table = from_rows(rows)
    return {name: table[name].take(groups) for name in table.column_names}
