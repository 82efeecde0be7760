"""What each block of memory is for, judging by the pass that makes it and whether it outlives that pass."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.stretches import run_starts
from profdb.model.arrays import members, sum_by, where
from profdb.model.purposes import KEPT_BY_PHASE, PURPOSES, TEMPORARIES, WEIGHTS
from profdb.model.tables import Ints, text_codes
from profdb.model.timeline import NONE, MemoryEvents

_PHASES = list(KEPT_BY_PHASE)
_FORWARD, _BACKWARD = _PHASES.index("forward"), _PHASES.index("backward")
_KEPT = np.array([PURPOSES.index(purpose) for purpose in KEPT_BY_PHASE.values()], np.int8)


class Purposes(NamedTuple):
    # For each event, a position in PURPOSES, or NONE.
    purpose: Ints
    # By allocator, the most that one backward pass leaves behind.
    gradient_bytes: dict[int, int]


def find_purposes(memory: MemoryEvents, phases: pa.Array, freed_by: Ints) -> Purposes:
    """`phases` and `freed_by` have an entry for each event."""
    codes, names = text_codes(phases)
    phase = np.array([*(_PHASES.index(name) if name in _PHASES else NONE for name in names), NONE], np.int8)[
        codes
    ]
    end = np.where(freed_by >= 0, freed_by, len(phase))
    is_older = np.zeros(len(phase), np.bool_) if memory.is_older is None else memory.is_older
    found = Purposes(np.where(is_older & (phase >= 0), _KEPT[phase], NONE), {})
    recorded = where(~is_older)
    for allocator, positions in members(memory.allocator[recorded]):
        its = recorded[positions]
        made = its[memory.is_free[its] == 0]
        if not (phase[made] >= 0).any():
            continue
        pass_phase, number, pass_end = _passes(its, made, phase)
        is_kept = end[made] > pass_end[number]
        found.purpose[made] = np.where(is_kept, _KEPT[pass_phase[number]], PURPOSES.index(TEMPORARIES))
        is_gradient, size = is_kept & (pass_phase[number] == _BACKWARD), memory.allocated_bytes[made]
        if is_gradient.any():
            found.gradient_bytes[allocator] = int(sum_by(number, size * is_gradient, len(pass_end)).max())
        # What is made before the first pass and never freed is a weight, if some gradient has its size.
        lasts = (made < made[phase[made] >= 0][0]) & (freed_by[made] < 0)
        found.purpose[made[lasts]] = np.where(
            np.isin(size[lasts], size[is_gradient]), PURPOSES.index(WEIGHTS), NONE
        )
    return found


def _passes(events: Ints, made: Ints, phase: Ints) -> tuple[Ints, Ints, Ints]:
    """A pass is a run of allocations in one phase. Each pass's phase, each block's pass, and each pass's last event."""
    known = made[phase[made] >= 0]
    after = np.searchsorted(known, made)
    following, previous = (np.append(phase[known], NONE)[at] for at in (after, after - 1))
    # An allocation outside any phase belongs to the pass around it, or else prepares a forward pass.
    own = np.where(phase[made] >= 0, phase[made], np.where(previous == following, previous, _FORWARD))
    first = run_starts(own)
    number = np.searchsorted(first, np.arange(len(made)), side="right") - 1
    pass_end = made[np.append(first[1:], len(made)) - 1]
    # After its last allocation, a pass still frees its temporaries.
    during = np.searchsorted(made[first], events, side="right") - 1
    inside = (during >= 0) & (phase[events] == own[first][during])
    np.maximum.at(pass_end, during[inside], events[inside])
    return own[first], number, pass_end
