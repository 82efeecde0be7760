"""What the host was doing at each moment, and the op, layer and line to blame for it."""

import re
from collections.abc import Iterator
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.attribution import Attribution
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import HOST, Steps
from profdb.ingest.rollup.timeline.stretches import (
    EARLIEST,
    LATEST,
    Schedule,
    Stretches,
    innermost,
    joined,
    side_by_side,
)
from profdb.ingest.rollup.waiting.communication import communicates
from profdb.ingest.rollup.waiting.device_work import DeviceWork
from profdb.io.paging import Column, paged
from profdb.model.activities import Activity, activity_of_call, blocks_its_launch, users_line
from profdb.model.arrays import (
    Codes,
    blocks,
    count_until,
    follow,
    group,
    large_blocks,
    large_blocks_of,
    look_up,
    members,
    nearest_from,
    where,
)
from profdb.model.tables import Ints, Mask, from_columns
from profdb.model.timeline import FETCH, NONE, Label, Role, TrackKind, no_links

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_CALL_ROLES = (Role.OP, Role.RUNTIME, Role.PROGRAM)
# Real calls nest less deeply than this.
_MOST_LEVELS = 32
_IS_WAIT = np.array([each in (Activity.SYNC, Activity.MEMORY, Activity.COMMUNICATION) for each in Activity])


class Blame(NamedTuple):
    op: str | None = None
    call: str | None = None
    layer: str | None = None
    phase: str | None = None
    source_line: str | None = None


class Host:
    """The threads that drive the devices. Those that only load data or write logs have no say."""

    def __init__(self, events: Events, places: Attribution, steps: Steps, works: list[DeviceWork]) -> None:
        self._events, self._places = events, places
        self._on_cpu = works[0].side == "host"
        self._markers = np.array(list(events.timeline.markers), np.int64)
        self._own = paged(self._own_activities(works))
        self._is_call = paged(events.with_role(*_CALL_ROLES))
        is_driving = self._driving_events(steps, works)
        chosen = where(is_driving)
        # The extra last slot is for NONE: no thread is in any event.
        self.activity = np.zeros(len(events) + 1, np.int8)
        self.activity[chosen] = self._activities(chosen)
        self.activity[NONE] = Activity.PYTHON if len(chosen) else Activity.UNKNOWN
        self.activity = paged(self.activity)
        del chosen
        events.release_memory()
        self._threads = innermost(events, is_driving)
        events.release_memory()
        self._busiest = self._busiest_schedule()
        self._schedules: dict[int, Schedule] = {}
        self._blame = cache(partial(_blame, events.labels, places))

    def start_ps(self, calls: Ints) -> Ints:
        return follow(self._events.start_ps, calls)

    def blocks_until(self, end_ps: Ints) -> Iterator[slice]:
        """Blocks of intervals with these rising ends. One that spans many of the host's events counts for them all."""
        return large_blocks_of(self._busiest.edges.searchsorted(end_ps) + np.arange(len(end_ps)))

    def windows(self, since_ps: int, until_ps: int) -> Iterator[tuple[int, int]]:
        """All time, cut between these two moments so that no window holds over a block of the host's events."""
        edges = self._busiest.edges
        cuts = edges[[part.start for part in large_blocks(len(edges))]].tolist()
        return pairwise([EARLIEST, *(cut for cut in cuts if since_ps < cut < until_ps), LATEST])

    def during(self, start_ps: Ints, end_ps: Ints, launch: Ints) -> Stretches:
        """The pieces of these intervals, in order.

        The thread of each one's launch decides while it is in a call. Otherwise the busiest thread does.
        """
        parts = blocks(len(start_ps))
        return joined([self._during(start_ps[its], end_ps[its], launch[its]) for its in parts]).in_order()

    def _during(self, start_ps: Ints, end_ps: Ints, launch: Ints) -> Stretches:
        parts = []
        for thread, its in members(follow(self._events.timeline.track, launch)):
            if thread not in self._threads:
                shared, _ = self._busiest.cut(start_ps[its], end_ps[its])
                parts.append(shared)
                continue
            if thread not in self._schedules:
                self._schedules[thread] = Schedule.of(self._threads[thread])
            own, _ = self._schedules[thread].cut(start_ps[its], end_ps[its])
            decides = self.activity[own.owner] > Activity.PYTHON
            shared, piece = self._busiest.cut(own.start_ps[~decides], own.end_ps[~decides])
            own_owner = own.owner[~decides][piece]
            is_busier = (self.activity[shared.owner] > Activity.PYTHON) | (own_owner < 0)
            parts += [own.take(decides), shared._replace(owner=np.where(is_busier, shared.owner, own_owner))]
        return joined(parts).in_order()

    @cached_property
    def syncs(self) -> Stretches:
        """The calls that wait for a device, in order. The innermost event of each one's longest stretch owns it."""
        stretches = joined(list(self._threads.values()))
        stretches = stretches.take(self.activity[stretches.owner] == Activity.SYNC)
        stretches = stretches.take(np.argsort(stretches.start_ps - stretches.end_ps, kind="stable"))
        call = self._outermost(stretches.owner, self._own == Activity.SYNC)
        longest = group(call)[1]
        call = call[longest]
        return Stretches(
            self._events.start_ps[call], self._events.end_ps(call), stretches.owner[longest]
        ).in_order()

    def by_line(self, stretches: Stretches) -> tuple[Stretches, Ints, Ints]:
        """The pieces in which the host is in one line of code, with the stretch and the line of each."""
        if (lines := self._places.lines) is None:
            return stretches, np.arange(len(stretches.owner)), self._places.line_codes(stretches.owner)
        pieces, origin = lines.schedule.cut(stretches.start_ps, stretches.end_ps)
        owner = stretches.owner[origin]
        own = self._places.line_codes(owner)
        return pieces._replace(owner=owner), origin, np.where(own >= 0, own, pieces.owner)

    def lines_of(self, calls: Stretches) -> Ints:
        """The line that made each call."""
        own = self._places.line_codes(calls.owner)
        if self._places.lines is None:
            return own
        return np.where(own >= 0, own, self._places.lines.schedule.at((calls.start_ps + calls.end_ps) // 2))

    def blame(self, owners: Ints, with_frames: Mask, lines: Ints | None = None) -> tuple[pa.Table, Ints]:
        """The distinct things to blame, and which of them each owner is. `with_frames` lets Python be the call."""
        events = self._events
        lines = np.broadcast_to(np.int32(NONE), len(owners)) if lines is None else lines
        case, first = group(owners, with_frames.view(np.int8), lines)
        owner = owners[first]
        activity, role = self.activity[owner], follow(events.role, owner)
        named_by = self._outermost(owner, self._is_call)
        for wanted in (Activity.INPUT, Activity.COMPILE):
            its = np.flatnonzero(activity == wanted)
            named_by[its] = self._outermost(owner[its], self._own == wanted)
        unnamed = np.flatnonzero(named_by < 0)
        named_by[unnamed] = nearest_from(owner[unnamed], events.parent, self._is_annotation)
        is_call = np.where(
            role == Role.FRAME,
            with_frames[first] | (activity == Activity.SYNC),
            (activity == Activity.SYNC)
            | (activity == Activity.MEMORY)
            | ((activity == Activity.HOST) & with_frames[first]),
        )
        frame = nearest_from(owner, events.up, self._is_users_frame)
        call = np.where(is_call & (owner != named_by), owner, NONE)
        keys = [
            *(follow(events.label, each) for each in (named_by, call, frame)),
            follow(self._places.context, owner),
            lines[first],
        ]
        distinct, first = group(*keys)
        blames: Codes[Blame] = Codes()
        codes = [
            blames(self._blame(*key)) for key in zip(*(each[first].tolist() for each in keys), strict=True)
        ]
        columns = {name: [each[at] for each in blames.items] for at, name in enumerate(Blame._fields)}
        return from_columns(len(blames.items), columns), np.array(codes, np.int32)[distinct][case]

    @cached_property
    def _is_annotation(self) -> Mask:
        """One that opens a layer is named as the layer."""
        mask = self._events.labelled(lambda label: label.role in (Role.SCOPE, Role.OTHER) and not label.scope)
        mask[self._markers] = False
        return paged(mask)

    @cached_property
    def _is_users_frame(self) -> Mask:
        return paged(self._events.labelled(lambda label: label.role == Role.FRAME and users_line(label.name)))

    def _own_activities(self, works: list[DeviceWork]) -> Ints:
        """For each event, what it makes of the time inside it."""
        events = self._events
        of_label = np.array([_own_activity(label) for label in events.labels], np.int8)
        if self._on_cpu:
            # No device is there to wait for.
            of_label[of_label == Activity.SYNC] = Activity.HOST
        own = look_up(of_label, events.label)
        blocking = np.array([blocks_its_launch(label.kernel or "") for label in events.labels])
        for work in works if blocking.any() else ():
            own[work.launch[blocking[events.label[work.stretches.owner]] & (work.launch >= 0)]] = (
                Activity.SYNC
            )
        # A call that compiles its program first traces it, which no event shows.
        calls = nearest_from(
            np.flatnonzero(own == Activity.COMPILE), events.parent, events.with_role(Role.PROGRAM)
        )
        calls = calls[calls >= 0]
        twins = follow(events.parent, calls)
        twins = twins[(twins >= 0) & (events.label[twins] == events.label[calls])]
        own[np.concatenate((calls, twins))] = Activity.COMPILE
        return own

    def _driving_events(self, steps: Steps, works: list[DeviceWork]) -> Mask:
        events, track = self._events, self._events.timeline.track
        drives = np.zeros(len(events.timeline.tracks), np.bool_)
        drives[track[self._markers]] = True
        drives[track[steps.marks[HOST].events if HOST in steps.marks else self._markers]] = True
        drives[track[events.with_role(Role.PROGRAM)]] = True
        for work in works:
            launches = work.launch[work.launch >= 0]
            callers = events.cause[launches]
            drives[track[np.concatenate((launches, callers[callers >= 0]))]] = True
        is_driving = look_up(drives, track)
        if self._on_cpu:
            works_too = np.zeros(len(drives), np.bool_)
            works_too[track[works[0].stretches.owner]] = True
            # Of the threads that only run ops, it is enough to know when they are in the runtime.
            is_driving = (
                is_driving | (works_too[track] & (events.depth == 0)) if drives.any() else works_too[track]
            )
            is_driving[works[0].stretches.owner] = False
        is_fetch = self._own == Activity.INPUT
        is_driving |= is_fetch & events.labelled(lambda label: label.blocks_step)
        is_nested = np.array(
            [each.kind == TrackKind.NESTED and each.side == "host" for each in events.timeline.tracks]
        )
        is_driving &= look_up(is_nested, track)
        # What a pipeline makes ahead of a fetch holds nobody up.
        chosen = where(is_driving)
        feeding = chosen[
            np.array([each.phase == "input" for each in self._places.contexts])[self._places.context[chosen]]
        ]
        fetch = self._outermost(feeding, is_fetch)
        is_driving[feeding[(fetch < 0) | events.feeds_input(follow(events.up, fetch))]] = False
        return is_driving

    def _activities(self, chosen: Ints) -> Ints:
        """Compiling and fetching hold for all inside them. Otherwise the innermost wait decides."""
        events, own = self._events, self._own

        def around(wanted: Mask) -> Ints:
            return nearest_from(chosen, events.parent, wanted)

        activity = np.full(len(chosen), Activity.PYTHON, np.int8)
        activity[around(self._is_call | (own == Activity.HOST) | (events.cause >= 0)) >= 0] = Activity.HOST
        wait = around(look_up(_IS_WAIT, own))
        activity[wait >= 0] = own[wait[wait >= 0]]
        for wanted in (Activity.INPUT, Activity.COMPILE):
            activity[around(own == wanted) >= 0] = wanted
        return activity

    def _outermost(self, starts: Ints, wanted: Mask) -> Ints:
        """The outermost wanted event at or around each; else NONE."""
        parent = self._events.parent
        found = nearest_from(starts, parent, wanted)
        climbing = np.flatnonzero(found >= 0)
        for _ in range(_MOST_LEVELS):
            above = nearest_from(parent[found[climbing]], parent, wanted)
            if not len(climbing := climbing[above >= 0]):
                break
            found[climbing] = above[above >= 0]
        return found

    def _busiest_schedule(self) -> Schedule:
        """At each moment, the event with the most telling activity on any thread."""
        if len(self._threads) < 2:
            return Schedule.of(joined(self._threads.values()))
        edges, owners, owner = Column(np.int64), Column(np.int32), np.array([NONE - 1])
        for (since_ps, until_ps), own in side_by_side(list(self._threads.values())):
            times = np.sort(np.concatenate(([since_ps], own.start_ps, own.end_ps)))
            times = times[slice(*times.searchsorted([since_ps, until_ps]))]
            owner = np.append(owner[-1], self._busiest_at(own, times))
            changes = where(owner[1:] != owner[:-1])
            edges.append(times[changes])
            owners.append(owner[changes + 1])
        return Schedule(edges.values(), owners.values())

    def _busiest_at(self, stretches: Stretches, times: Ints) -> Ints:
        owner = no_links(len(times))
        for _, its in members(self.activity[stretches.owner]):
            start, end, its_owner = stretches.take(its)
            # Of those that have begun, the one that ends last.
            lasting = np.maximum.accumulate(
                np.where(end == np.maximum.accumulate(end), np.arange(len(end)), 0)
            )
            begun = count_until(start, times) - 1
            covered = (begun >= 0) & (end[lasting[begun]] > times)
            owner[covered] = its_owner[lasting[begun[covered]]]
        return owner


def _blame(
    labels: list[Label], places: Attribution, named_by: int, call: int, frame: int, context: int, line: int
) -> Blame:
    label = labels[named_by] if named_by >= 0 else Label("")
    place = places.place(label, context)[1] if context >= 0 else None
    return Blame(
        label.op or label.name or None,
        _ADDRESS.sub("", labels[call].name) if call >= 0 else None,
        place.layer if place else None,
        place.phase if place else None,
        users_line(labels[frame].name) if frame >= 0 else places.source_line(line),
    )


def _own_activity(label: Label) -> Activity:
    if label.host_action == FETCH:
        return Activity.INPUT
    if label.phase == "compile":
        return Activity.COMPILE
    if label.role == Role.SCOPE:
        return Activity.UNKNOWN
    if communicates(label):
        return Activity.COMMUNICATION
    return activity_of_call(label.name) or Activity.UNKNOWN
