"""A timeline with its events nested, and the look-ups that the later steps share."""

import re
from collections.abc import Callable
from concurrent.futures import Executor
from functools import cached_property

import numpy as np

from profdb.io import paging
from profdb.io.paging import paged
from profdb.model.arrays import (
    Codes,
    blocks,
    by_blocks,
    follow,
    group,
    look_up,
    members,
    narrow_type,
    nearest_from,
    stable_order,
    where,
)
from profdb.model.tables import MISSING, Ints, Mask
from profdb.model.threads import helpers
from profdb.model.timeline import FETCH, NONE, Label, Role, Timeline, TrackKind, no_links

_VECTOR_ROUNDS = 64


class Events:
    def __init__(self, timeline: Timeline, input_pattern: re.Pattern[str]) -> None:
        self.timeline = timeline
        self.labels = [_marked_as_input(label, input_pattern) for label in timeline.labels]
        self.label = timeline.label = paged(timeline.label)
        timeline.cause = None if timeline.cause is None else paged(timeline.cause)
        timeline.start_ps, timeline.duration_ps = paged(timeline.start_ps), paged(timeline.duration_ps)
        self.start_ps, self.duration_ps = timeline.start_ps, timeline.duration_ps
        self.exact_start_ps = self.start_ps if timeline.device_start_ps is None else timeline.device_start_ps
        # A unit is a device and a side: what op totals and steps are kept for.
        units: Codes[tuple[str, str]] = Codes()
        self._unit_of_track = np.array(
            [units((t.device, t.side)) for t in timeline.tracks], narrow_type(len(timeline.tracks))
        )
        timeline.track = paged(timeline.track.astype(self._unit_of_track.dtype, copy=False))
        self.units = units.items
        # The launches whose kernels the capture lacks, in order of time.
        self.lost_launches: Ints = np.zeros(0, np.int64)
        self.on_device: Mask = look_up(
            np.array([t.side == "device" for t in timeline.tracks]), timeline.track
        )
        self.role = look_up(np.array([label.role for label in self.labels], np.int8), self.label)
        self.parent, self.depth = no_links(len(timeline)), np.zeros(len(timeline), np.int32)
        with self.helpers() as threads:
            for nesting in [threads.submit(self._nest, *each) for each in members(timeline.track)]:
                nesting.result()
        self.parent, self.role, self.on_device = paged(self.parent), paged(self.role), paged(self.on_device)
        self.depth = paged(self.depth.astype(narrow_type(int(self.depth.max()))))
        self.release_memory()

    def __len__(self) -> int:
        return len(self.label)

    @property
    def is_huge(self) -> bool:
        """Then stages take turns, since each needs several arrays as long as the timeline."""
        return len(self) > paging.LONG

    def helpers(self) -> Executor:
        return helpers(2 if len(self) > 10**4 and not self.is_huge else 0)

    def release_memory(self) -> None:
        """Between two stages."""
        paging.release_memory(len(self))

    def unit(self, events: Ints) -> Ints:
        return look_up(self._unit_of_track, look_up(self.timeline.track, events))

    def end_ps(self, events: Ints) -> Ints:
        return by_blocks(lambda own: self.start_ps.take(own) + self.duration_ps.take(own), events)

    def labelled(self, test: Callable[[Label], object]) -> Mask:
        passed = [bool(test(label)) for label in self.labels]
        return look_up(np.array(passed), self.label) if any(passed) else np.zeros(len(self), np.bool_)

    def with_role(self, *roles: Role) -> Mask:
        mask: Mask = self.role == roles[0].value
        for role in roles[1:]:
            mask |= self.role == role.value
        return mask

    @cached_property
    def cause(self) -> Ints:
        cause = self.timeline.cause
        return np.broadcast_to(np.int32(NONE), len(self)) if cause is None else cause

    @cached_property
    def up(self) -> Ints:
        """The event that each one works for, or else lies in."""
        if self.timeline.cause is None and self.timeline.leading_track is None:
            return self.parent
        up = np.where(self.cause >= 0, self.cause, self.parent)
        if (leader := self.timeline.leading_track) is not None:
            leads = self.timeline.track == leader
            outside = np.flatnonzero((up < 0) & ~leads & ~self.on_device)
            up[outside] = self._span_around(np.flatnonzero(leads & self.with_role(Role.SCOPE)), outside)
        return paged(up)

    def _span_around(self, spans: Ints, events: Ints) -> Ints:
        """The innermost of one track's spans that holds each of other tracks' events."""
        # With the events as instants among the spans, nesting finds it. An event adds no level for others.
        start = np.concatenate((self.start_ps[spans], self.start_ps[events]))
        end = np.concatenate((self.end_ps(spans), self.start_ps[events]))
        order = np.lexsort((-end, start))
        around = np.empty(len(order), np.int32)
        around[order] = follow(order, parents(end[order]))
        is_span = np.arange(len(order)) < len(spans)
        return follow(spans, nearest_from(around[len(spans) :], around, is_span))

    @cached_property
    def ops(self) -> Ints:
        """The events that are work."""
        return paged(where(self.with_role(Role.OP, Role.KERNEL, Role.RUNTIME)))

    @cached_property
    def op_self_ps(self) -> Ints:
        """For each of `ops`, its time less that of the ops inside it."""
        takes_time = self.with_role(Role.OP, Role.KERNEL, Role.RUNTIME, Role.UNLISTED)
        self_ps = self.exclusive(takes_time, self.duration_ps[takes_time])
        is_op: Mask = self.role[takes_time] != Role.UNLISTED.value
        return paged(self_ps[is_op])

    def op_around(self, events: Ints) -> Ints:
        """The innermost op at or above each event."""
        return nearest_from(events, self.up, self.with_role(Role.OP))

    def launching_op(self, kernels: Ints) -> Ints:
        """The op that each kernel belongs to. Compiled code and the launch of a graph are none."""
        op = self.op_around(kernels)
        is_wrapper = np.array([*(label.is_wrapper for label in self.labels), False])
        is_replayed = np.array([label.is_replayed for label in self.labels])
        return np.where(is_wrapper[follow(self.label, op)] | is_replayed[self.label[kernels]], NONE, op)

    def relabel(self, events: Ints, key: Ints, changed: Callable[[Label, int], Label]) -> None:
        """Gives each event what `changed` makes of its label and its key. The role must stay."""
        case, first = group(self.label[events], key)
        pairs = zip(self.label[events[first]].tolist(), key[first].tolist(), strict=True)
        labels = [changed(self.labels[code], its_key) for code, its_key in pairs]
        self.label[events] = len(self.labels) + case
        self.labels += labels
        self.timeline.labels += labels

    def feeds_input(self, events: Ints) -> Mask:
        """Whether each event lies in, or works for, the input pipeline."""
        return nearest_from(events, self.up, self.labelled(lambda label: label.phase == "input")) >= 0

    def exclusive(self, among: Mask, amounts: Ints) -> Ints:
        """For each event in `among`, its amount less those of the nearest such events inside it."""
        events, own = where(among), amounts.copy()
        around = nearest_from(look_up(self.parent, events), self.parent, among)
        for part in blocks(len(events)):
            nested = around[part] >= 0
            np.subtract.at(own, events.searchsorted(around[part][nested]), amounts[part][nested])
        return own.clip(0, out=own)

    def in_order(self, track: int) -> tuple[Ints, Ints]:
        """A track's events, by start and longer ones first, and their starts."""
        return self._ordered(where(self.timeline.track == track))

    def _ordered(self, events: Ints) -> tuple[Ints, Ints]:
        start = look_up(self.exact_start_ps, events)
        if (start[1:] < start[:-1]).any():
            events = look_up(events, stable_order(start))
            start.sort(kind="stable")
        tied = start[1:] == start[:-1]
        if tied.any():
            ties = where(np.append(tied, False) | np.append(False, tied))
            events, own = events.copy(), events[ties]
            events[ties] = own[np.lexsort((-self.duration_ps[own], start[ties]))]
        return events, start

    def _nest(self, track: int, events: Ints) -> None:
        if self.timeline.tracks[track].kind != TrackKind.NESTED:
            return
        events, end = self._ordered(events)
        for part in blocks(len(end)):
            end[part] += self.duration_ps.take(events[part])
        parent = parents(end)
        del end
        self.parent[events] = follow(events, parent)
        self.depth[events] = _depths(parent)
        paging.release_memory(len(events))


def _marked_as_input(label: Label, pattern: re.Pattern[str]) -> Label:
    if label.role == Role.OP and pattern.search(label.op_type or ""):
        return label._replace(phase="input", host_action=FETCH)
    if label.role in (Role.SCOPE, Role.OTHER) and pattern.search(label.name):
        return label._replace(role=Role.SCOPE, scope=None, phase="input", host_action=FETCH)
    return label


def parents(end: Ints) -> Ints:
    """In start order, an event's parent is the last earlier one that ends no sooner."""
    parent, reach = np.arange(-1, len(end) - 1, dtype=np.int32), MISSING
    for part in blocks(len(end)):
        own, own_end = parent[part], end[part]
        # An event that does not hold the next one holds none, and is no candidate.
        own[1:] *= own_end[:-1] >= own_end[1:]
        np.maximum.accumulate(own, out=own)
        earlier = np.maximum.accumulate(np.append(reach, own_end))
        own[own_end > earlier[:-1]], reach = NONE, earlier[-1]
        unsettled = where((own >= 0) & (end.take(own) < own_end)) + part.start
        for _ in range(_VECTOR_ROUNDS):
            if not len(unsettled):
                break
            # A candidate that ends too soon hands over its own candidate, so the leaps double.
            parent[unsettled] = candidates = parent.take(parent[unsettled])
            unsettled = unsettled.compress(end.take(candidates) < end[unsettled])
        else:
            return _parents_by_stack(end)
    return parent


def _parents_by_stack(end: Ints) -> Ints:
    """Slower for each event, but linear however deep the stacks are."""
    parent, stack = no_links(len(end)), [(NONE, 2**63)]
    for part in blocks(len(end)):
        for event, its_end in enumerate(end[part].tolist(), part.start):
            while stack[-1][1] < its_end:
                stack.pop()
            parent[event] = stack[-1][0]
            stack.append((event, its_end))
    return parent


def _depths(parent: Ints) -> Ints:
    """Parents come first, so a block needs only one leap into the blocks before it."""
    depth, above = (parent >= 0).astype(np.int32), parent.copy()
    for part in blocks(len(parent)):
        climbing = where(above[part] >= 0) + part.start
        while len(climbing):
            reached = above[climbing].astype(np.intp)
            depth[climbing] += depth[reached]
            above[climbing] = further = above[reached]
            climbing = climbing.compress(further >= 0)
    return depth
