"""Where steps start and end, on the host's clock or on a device's."""

from dataclasses import dataclass, field

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.model.arrays import containing, count_until, members, outermost
from profdb.model.serving import Batch
from profdb.model.tables import Ints

HOST = -1


@dataclass
class Marks:
    """One clock's steps, in time order and without overlaps."""

    number: Ints
    start_ps: Ints
    end_ps: Ints
    # Empty where no event marks the steps.
    events: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    # Whether the time between two marks belongs to the first.
    fills_gaps: bool = False
    # What a server states of each step.
    batches: list[Batch] = field(default_factory=list)

    def holding(self, times: Ints) -> Ints:
        if self.fills_gaps:
            return (count_until(self.start_ps, times) - 1).astype(np.int32)
        return containing(self.start_ps, self.end_ps, times)


def by_clock(events: Events, found: Ints) -> dict[int, Ints]:
    """The outermost of these events, for the host and for each device."""
    clocks = np.where(events.on_device[found], events.unit(found), HOST)
    groups = {clock: found[positions] for clock, positions in members(clocks)}
    return {
        clock: each[outermost(events.start_ps[each], events.end_ps(each))] for clock, each in groups.items()
    }


def marks_of(events: Events, found: Ints, numbers: Ints | None = None, fills_gaps: bool = False) -> Marks:
    number = np.arange(len(found)) if numbers is None else numbers
    return Marks(number, events.start_ps[found], events.end_ps(found), found, fills_gaps)
