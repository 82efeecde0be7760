"""The step of each event."""

from dataclasses import dataclass

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps.marks import HOST, Marks
from profdb.io.paging import paged
from profdb.model.arrays import (
    blocks,
    by_blocks,
    follow,
    look_up,
    members,
    nearest,
    where,
)
from profdb.model.tables import MISSING, Ints
from profdb.model.timeline import NONE, no_links


@dataclass
class Steps:
    marked_by: str | None
    # By HOST, or by the unit of a device that marks its own.
    marks: dict[int, Marks]
    numbers: Ints
    # For each event, a position in `numbers`.
    index: Ints
    # For each event, the one whose start decides its step. Kept only for a timeline's instants.
    anchor: Ints | None = None
    # The numbers of the steps that have lost kernels, and so have no work on a device.
    incomplete: tuple[int, ...] = ()

    def leave_out_incomplete(self, events: Events) -> None:
        """Unless no other step would be left."""
        if not len(events.lost_launches):
            return
        lacking = np.setdiff1d(self.index[events.lost_launches], NONE)
        on_device = where(events.on_device & (self.index >= 0))
        is_left_out = np.isin(self.index[on_device], lacking)
        if not is_left_out.all():
            self.index[on_device[is_left_out]] = NONE
            self.incomplete = tuple(self.numbers[lacking].tolist())

    def of_instants(self, events: Events, parent: Ints, times: Ints) -> Ints:
        """Their positions in `numbers`."""
        if self.anchor is None:
            return no_links(len(times))
        anchor, marks = follow(self.anchor, parent), _host_marks(self.marks)
        position = marks.holding(np.where(anchor == parent, times, events.start_ps.take(anchor)))
        return _indexed(self.numbers, marks, position)

    def number_of(self, events: Ints | slice) -> Ints:
        return np.append(self.numbers, MISSING)[self.index[events]]


def assigned(events: Events, marked_by: str, marks: dict[int, Marks]) -> Steps:
    device_marks = {unit: each for unit, each in marks.items() if unit != HOST}
    host_marks = _host_marks(marks)
    events.release_memory()
    anchor = paged(_anchors(events, host_marks))
    events.release_memory()
    position = by_blocks(lambda own: host_marks.holding(look_up(events.start_ps, own)), anchor)
    events.release_memory()
    on_device = where(events.on_device)
    unlinked = on_device[events.on_device[anchor[on_device]]]
    if len(unlinked) < len(on_device):
        # These were launched before the capture began; their time of running says nothing.
        position[unlinked] = NONE
    own_positions = {}
    for unit, positions in members(events.unit(on_device)):
        if own := device_marks.get(unit):
            its = on_device[positions]
            # The middle, since a device's lines can disagree by a few picoseconds.
            held = own.holding(events.start_ps[its] + events.duration_ps[its] // 2)
            own_positions[unit] = its, held
            if HOST in marks:
                _adopt_host_numbers(own, held, position[its], host_marks)
    numbers = np.unique(np.concatenate([each.number for each in marks.values()]))
    index = _indexed(numbers, host_marks, position)
    for unit, (its, held) in own_positions.items():
        index[its] = _indexed(numbers, device_marks[unit], held)
    if own_positions:
        _inherit_from_devices(events, index, on_device)
    return Steps(marked_by, marks, numbers, paged(index), anchor if events.timeline.instants else None)


def _host_marks(marks: dict[int, Marks]) -> Marks:
    return marks.get(HOST) or next(iter(marks.values()))


def _indexed(numbers: Ints, clock: Marks, positions: Ints) -> Ints:
    return look_up(np.append(np.searchsorted(numbers, clock.number), NONE).astype(np.int32), positions)


def _anchors(events: Events, marks: Marks) -> Ints:
    """The event whose start decides each event's step: the end of its chain of causes."""
    if events.timeline.cause is None:
        return np.arange(len(events), dtype=np.int32)
    decides, is_mark = events.cause >= 0, np.zeros(len(events) + 1, np.bool_)
    decides[marks.events] = is_mark[marks.events] = is_mark[NONE] = True
    leap = nearest(events.parent, decides)
    for part in blocks(len(leap)):
        leap[part] = np.where(is_mark.take(leap[part]), NONE, events.cause.take(leap[part]))
    anchor = nearest(leap, leap < 0)
    in_cycles = where(anchor < 0)
    anchor[in_cycles] = in_cycles
    return anchor


def _adopt_host_numbers(own: Marks, held: Ints, host_position: Ints, host_marks: Marks) -> None:
    """A device counts steps from zero. Shift its count to match the host steps that launched them."""
    both = (held >= 0) & (host_position >= 0)
    if both.any():
        shifts, votes = np.unique(
            host_marks.number[host_position[both]] - own.number[held[both]], return_counts=True
        )
        own.number = own.number + shifts[votes.argmax()]


def _inherit_from_devices(events: Events, index: Ints, on_device: Ints) -> None:
    """A launch and a result callback belong to the step of their device work."""
    launched = on_device[(events.cause[on_device] >= 0)]
    launched = launched[~events.on_device[events.cause[launched]]]
    index[events.cause[launched]] = index[launched]
    callbacks = np.flatnonzero(~events.on_device & (events.cause >= 0))
    callbacks = callbacks[events.on_device[events.cause[callbacks]]]
    index[callbacks] = index[events.cause[callbacks]]
