"""Memory that a step takes and that no later step gives back."""

import numpy as np

from profdb.model.arrays import members
from profdb.model.tables import MISSING, Ints
from profdb.model.timeline import MemoryEvents

# The first step of a capture also takes memory whose older copies the profiler never saw.
_LEAST_STEPS = 3


def growth_by_allocator(memory: MemoryEvents, step: Ints) -> dict[int, int]:
    """By how much the memory in use at a step's end rises in a typical step; zero unless it rises in nearly all."""
    known = np.flatnonzero((step >= 0) & (memory.event != -1) & (memory.in_use_bytes != MISSING))
    growth = {}
    for allocator, positions in members(memory.allocator[known]):
        its = known[positions]
        at_ends = [memory.in_use_bytes[its[in_step[-1]]] for _, in_step in members(step[its])]
        if len(at_ends) >= _LEAST_STEPS and not _misses_frees(memory, its):
            rises = np.diff(at_ends)
            growth[allocator] = int(np.median(rises)) if (rises > 0).mean() >= 0.8 else 0
    return growth


def _misses_frees(memory: MemoryEvents, events: Ints) -> bool:
    """PyTorch's CPU total never falls by what an unprofiled thread frees. An address that is taken twice shows that."""
    events = events[memory.address[events] != MISSING]
    events = events[np.argsort(memory.address[events], kind="stable")]
    is_made, address = memory.is_free[events] == 0, memory.address[events]
    return bool((is_made[1:] & is_made[:-1] & (address[1:] == address[:-1])).any())
