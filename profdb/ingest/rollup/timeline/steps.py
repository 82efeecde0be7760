"""Finding a timeline's steps, and the step of each event."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.io.paging import paged
from profdb.io.source import Source
from profdb.model.arrays import (
    blocks,
    by_blocks,
    containing,
    follow,
    look_up,
    members,
    nearest,
    nearest_from,
    outermost,
    sum_by,
    where,
)
from profdb.model.tables import MISSING, Ints
from profdb.model.timeline import NONE, Role, no_links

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

    def holding(self, times: Ints) -> Ints:
        if self.fills_gaps:
            return (self.start_ps.searchsorted(times, side="right") - 1).astype(np.int32)
        return containing(self.start_ps, self.end_ps, times)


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

    def of_instants(self, events: Events, parent: Ints, times: Ints) -> Ints:
        """Their positions in `numbers`."""
        if self.anchor is None:
            return no_links(len(times))
        anchor, marks = follow(self.anchor, parent), _host_marks(self.marks)
        position = marks.holding(np.where(anchor == parent, times, events.start_ps.take(anchor)))
        return _indexed(self.numbers, marks, position)

    def number_of(self, events: Ints | slice) -> Ints:
        return np.append(self.numbers, MISSING)[self.index[events]]


def find_steps(events: Events, source: Source) -> Steps:
    timeline = events.timeline
    if timeline.markers:
        return _assigned(events, "marker", _from_markers(events))
    if timeline.step_starts:
        return _assigned(events, "file", {HOST: _from_starts(events)})
    for marked_by, infer in (("program", _from_main_program), ("optimizer", _from_optimizer)):
        if marks := infer(events):
            name = events.labels[events.label[next(iter(marks.values())).events[0]]].name
            source.report(
                "info", "steps_inferred", f"has no step markers, so each run of {name} counts as a step."
            )
            if marked_by == "optimizer":
                marks[HOST].events = marks[HOST].events[:0]
            return _assigned(events, marked_by, marks)
    return Steps(None, {}, np.zeros(0, np.int64), no_links(len(events)))


def _by_clock(events: Events, found: Ints) -> dict[int, Ints]:
    """The outermost of these events, for the host and for each device."""
    clocks = np.where(events.on_device[found], events.unit(found), HOST)
    groups = {clock: found[positions] for clock, positions in members(clocks)}
    return {
        clock: each[outermost(events.start_ps[each], events.end_ps(each))] for clock, each in groups.items()
    }


def _marks(events: Events, found: Ints, numbers: Ints | None = None, fills_gaps: bool = False) -> Marks:
    number = np.arange(len(found)) if numbers is None else numbers
    return Marks(number, events.start_ps[found], events.end_ps(found), found, fills_gaps)


def _from_markers(events: Events) -> dict[int, Marks]:
    markers, marks = events.timeline.markers, {}
    for clock, found in _by_clock(events, np.array(list(markers))).items():
        numbers = np.array([markers[event] for event in found.tolist()], np.int64)
        if len(np.unique(numbers)) < len(numbers):
            # Two loops, such as training and evaluation, count for themselves. The longer one wins.
            label = events.label[found]
            longest = label == np.bincount(label, events.duration_ps[found]).argmax()
            if longest.sum() > 1:
                found, numbers = found[longest], numbers[longest]
        marks[clock] = _marks(events, found, numbers if len(np.unique(numbers)) == len(numbers) else None)
    return marks


def _from_starts(events: Events) -> Marks:
    numbers, starts = map(
        np.array, zip(*sorted(events.timeline.step_starts.items(), key=lambda s: s[1]), strict=True)
    )
    return Marks(numbers, starts, starts, fills_gaps=True)


def _from_main_program(events: Events) -> dict[int, Marks]:
    runs = np.flatnonzero(events.with_role(Role.PROGRAM))
    runs = runs[~events.feeds_input(runs)]
    if events.on_device[runs].any():
        runs = runs[events.on_device[runs]]
    if not len(runs):
        return {}
    # A call on the host can return long before its work ends, so that work's time decides.
    work: Counter[str | None] = Counter()
    op_times = sum_by(events.label[events.ops], events.op_self_ps, len(events.labels))
    for label, time_ps in zip(events.labels, op_times.tolist(), strict=True):
        if label.program:
            work[label.program] += time_ps
            work[label.program.partition("(")[0]] += time_ps
    own = sum_by(events.label[runs], events.duration_ps[runs], len(events.labels))
    main = max(np.unique(events.label[runs]).tolist(), key=lambda c: (work[events.labels[c].program], own[c]))
    name = events.labels[main].name
    found = _by_clock(events, runs[events.labelled(lambda label: label.name == name)[runs]])
    if HOST in found:
        found[HOST] = _without_namesakes(events, found[HOST])
    if max(map(len, found.values())) < 2:
        return {}
    return {clock: _marks(events, each, fills_gaps=clock == HOST) for clock, each in found.items()}


def _without_namesakes(events: Events, calls: Ints) -> Ints:
    """Functions can share a name, as lambdas do. Keep the calls of the program with the most work.

    A program that was compiled again for other shapes has the same scopes, and is no namesake.
    """
    is_call = np.zeros(len(events), np.bool_)
    is_call[calls] = True
    call = nearest_from(events.ops, events.up, is_call)
    linked = (call >= 0) & events.labelled(lambda label: label.program)[events.ops]
    if not linked.any():
        return calls
    programs = np.unique([label.program or "" for label in events.labels], return_inverse=True)[1]
    call, program = call[linked], programs[events.label[events.ops[linked]]]
    main = np.bincount(program, events.op_self_ps[linked]).argmax()
    scopes = defaultdict(set)
    for label, its_program in zip(events.labels, programs.tolist(), strict=True):
        if label.scope:
            scopes[its_program].add(label.scope)
    own = scopes.pop(main, set())
    alike = [each for each, its in scopes.items() if 2 * len(its & own) > len(its | own)]
    is_call[call] = False
    is_call[call[np.isin(program, [main, *alike])]] = True
    return calls[is_call[calls]]


def _from_optimizer(events: Events) -> dict[int, Marks]:
    """A step ends with its optimizer's update."""
    updates = np.flatnonzero(events.labelled(lambda label: label.phase == "optimizer") & ~events.on_device)
    if not len(updates):
        return {}
    longest = np.bincount(events.label[updates], events.duration_ps[updates]).argmax()
    found = _by_clock(events, updates[events.label[updates] == longest])[HOST]
    if len(found) < 2 or not len(events.ops):
        return {}
    ends = events.end_ps(found)
    starts = np.append(min(events.start_ps[events.ops].min(), ends[0]), ends[:-1])
    return {HOST: Marks(np.arange(len(found)), starts, ends, found)}


def _assigned(events: Events, marked_by: str, marks: dict[int, Marks]) -> Steps:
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
