"""The buffer assignment that an XSpace embeds with each program."""

from collections.abc import Callable
from typing import Any

from profdb.readers.shared.xla.buffers import Allocation, Change, Value, mark_peak

_FREE = 1


def allocations_of(assignment: Any, value_of: Callable[[Any, int, int], Value]) -> list[Allocation]:
    """`value_of` takes the place at which a buffer is defined, its offset and its size."""
    defined_at = {buffer.id: buffer.defined_at for buffer in assignment.logical_buffers}
    allocations, placed = [], {}
    for number, stated in enumerate(assignment.buffer_allocations):
        kinds = stated.is_entry_computation_parameter, stated.maybe_live_out
        is_arena = not (any(kinds) or stated.is_constant or stated.is_thread_local)
        allocations.append(Allocation(min(max(stated.size, 0), 2**56), stated.color, is_arena, *kinds))
        for each in stated.assigned:
            if each.logical_buffer_id in defined_at:
                value = value_of(defined_at[each.logical_buffer_id], each.offset, each.size)
                allocations[-1].values.append(value)
                placed[each.logical_buffer_id] = number, value
    for trace in assignment.heap_simulator_traces:
        events = (each for each in trace.events if each.buffer_id in placed)
        mark_peak([Change(*placed[each.buffer_id], is_made=each.kind != _FREE) for each in events])
    return allocations
