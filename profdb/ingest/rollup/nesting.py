"""A timeline with its events nested, and the look-ups that the later steps share."""

import re
from collections.abc import Callable
from concurrent.futures import Executor
from functools import cached_property

import numpy as np

from profdb.ingest.startup import release_freed_memory
from profdb.model.arrays import Codes, follow, members, nearest_from, sum_by
from profdb.model.tables import Ints, Mask
from profdb.model.threads import helpers
from profdb.model.timeline import FETCH, NONE, Label, Role, Timeline, TrackKind, no_links

_VECTOR_ROUNDS = 64


class Events:
    def __init__(self, timeline: Timeline, input_pattern: re.Pattern[str]) -> None:
        self.timeline = timeline
        self.labels = [_marked_as_input(label, input_pattern) for label in timeline.labels]
        self.label = timeline.label
        self.start_ps, self.duration_ps = timeline.start_ps, timeline.duration_ps
        self.exact_start_ps = self.start_ps if timeline.device_start_ps is None else timeline.device_start_ps
        # A unit is a device and a side: what op totals and steps are kept for.
        units: Codes[tuple[str, str]] = Codes()
        self._unit_of_track = np.array([units((t.device, t.side)) for t in timeline.tracks], np.int32)
        self.units = units.items
        self.on_device: Mask = np.array([t.side == "device" for t in timeline.tracks])[timeline.track]
        self.role = np.array([label.role for label in self.labels], np.int8)[self.label]
        self.parent, self.depth = no_links(len(timeline)), np.zeros(len(timeline), np.int32)
        with self.helpers() as threads:
            for nesting in [threads.submit(self._nest, *each) for each in members(timeline.track)]:
                nesting.result()

    def __len__(self) -> int:
        return len(self.label)

    @property
    def is_huge(self) -> bool:
        """Then stages take turns, since each needs several arrays as long as the timeline."""
        return len(self) > 2 * 10**6

    def helpers(self) -> Executor:
        return helpers(2 if len(self) > 10**4 and not self.is_huge else 0)

    def release_memory(self) -> None:
        """Between two stages."""
        if self.is_huge:
            release_freed_memory()

    def unit(self, events: Ints) -> Ints:
        return self._unit_of_track[self.timeline.track[events]]

    def end_ps(self, events: Ints) -> Ints:
        return self.start_ps[events] + self.duration_ps[events]

    def labelled(self, test: Callable[[Label], object]) -> Mask:
        passed = np.array([bool(test(label)) for label in self.labels])
        return passed[self.label] if passed.any() else np.zeros(len(self), np.bool_)

    def with_role(self, *roles: Role) -> Mask:
        mask: Mask = np.logical_or.reduce([self.role == role.value for role in roles])
        return mask

    @cached_property
    def cause(self) -> Ints:
        return no_links(len(self)) if self.timeline.cause is None else self.timeline.cause

    @cached_property
    def up(self) -> Ints:
        """The event that each one works for, or else lies in."""
        up = np.where(self.cause >= 0, self.cause, self.parent)
        if (leader := self.timeline.leading_track) is not None:
            leads = self.timeline.track == leader
            outside = np.flatnonzero((up < 0) & ~leads & ~self.on_device)
            up[outside] = self._span_around(np.flatnonzero(leads & self.with_role(Role.SCOPE)), outside)
        return up

    def _span_around(self, spans: Ints, events: Ints) -> Ints:
        """The innermost of one track's spans that holds each of other tracks' events."""
        # With the events as instants among the spans, nesting finds it. An event adds no level for others.
        start = np.concatenate((self.start_ps[spans], self.start_ps[events]))
        end = np.concatenate((self.end_ps(spans), self.start_ps[events]))
        order = np.lexsort((-end, start))
        around = np.empty(len(order), np.int32)
        around[order] = follow(order, _parents(end[order]))
        is_span = np.arange(len(order)) < len(spans)
        return follow(spans, nearest_from(around[len(spans) :], around, is_span))

    @cached_property
    def ops(self) -> Ints:
        """The events that are work."""
        return np.flatnonzero(self.with_role(Role.OP, Role.KERNEL, Role.RUNTIME))

    @cached_property
    def op_self_ps(self) -> Ints:
        """For each of `ops`, its time less that of the ops inside it."""
        takes_time = self.with_role(Role.OP, Role.KERNEL, Role.RUNTIME, Role.UNLISTED)
        self_ps = self.exclusive(takes_time, self.duration_ps[takes_time])
        return self_ps.compress(self.role[takes_time] != Role.UNLISTED.value)

    def op_around(self, events: Ints) -> Ints:
        """The innermost op at or above each event."""
        return nearest_from(events, self.up, self.with_role(Role.OP))

    def feeds_input(self, events: Ints) -> Mask:
        """Whether each event lies in, or works for, the input pipeline."""
        return nearest_from(events, self.up, self.labelled(lambda label: label.phase == "input")) >= 0

    def exclusive(self, among: Mask, amounts: Ints) -> Ints:
        """For each event in `among`, its amount less those of the nearest such events inside it."""
        events = np.flatnonzero(among)
        around = nearest_from(self.parent[events], self.parent, among)
        nested = around >= 0
        inside = sum_by(np.searchsorted(events, around[nested]), amounts[nested], len(events))
        return (amounts - inside).clip(0)

    def _nest(self, track: int, events: Ints) -> None:
        if self.timeline.tracks[track].kind != TrackKind.NESTED:
            return
        start, duration = self.exact_start_ps.take(events), self.duration_ps.take(events)
        if (order := _outer_first(start, duration)) is not None:
            events, start, duration = events.take(order), start.take(order), duration.take(order)
        start += duration
        parent = _parents(start)
        self.parent[events] = follow(events, parent)
        self.depth[events] = _depths(parent)


def _marked_as_input(label: Label, pattern: re.Pattern[str]) -> Label:
    if label.role == Role.OP and pattern.search(label.op_type or ""):
        return label._replace(phase="input", host_action=FETCH)
    if label.role in (Role.SCOPE, Role.OTHER) and pattern.search(label.name):
        return label._replace(role=Role.SCOPE, scope=None, phase="input", host_action=FETCH)
    return label


def _outer_first(start: Ints, duration: Ints) -> Ints | None:
    """The order by start, longer events first on a tie; None if they already stand so."""
    order = None
    if (start[1:] < start[:-1]).any():
        order = np.argsort(start, kind="stable")
        start, duration = start[order], duration[order]
    tied = start[1:] == start[:-1]
    if not (tied & (duration[1:] > duration[:-1])).any():
        return order
    ties = np.flatnonzero(np.concatenate((tied, [False])) | np.concatenate(([False], tied)))
    order = np.arange(len(start)) if order is None else order
    order[ties] = order[ties[np.lexsort((-duration[ties], start[ties]))]]
    return order


def _parents(end: Ints) -> Ints:
    """In start order, an event's parent is the last earlier one that ends no sooner."""
    parent = np.arange(-1, len(end) - 1, dtype=np.int32)
    parent[1:][end[1:] > np.maximum.accumulate(end)[:-1]] = NONE
    unsettled = np.flatnonzero((parent[1:] >= 0) & (end[:-1] < end[1:])) + 1
    for _ in range(_VECTOR_ROUNDS):
        if not len(unsettled):
            return parent
        # A candidate that ends too soon hands over its own candidate, so the leaps double.
        parent[unsettled] = candidates = parent.take(parent[unsettled])
        unsettled = unsettled.compress(end.take(candidates) < end[unsettled])
    return _parents_by_stack(end.tolist())


def _parents_by_stack(ends: list[int]) -> Ints:
    """Slower for each event, but linear however deep the stacks are."""
    parents, stack = [], [NONE]
    for event, end in enumerate(ends):
        while len(stack) > 1 and ends[stack[-1]] < end:
            stack.pop()
        parents.append(stack[-1])
        stack.append(event)
    return np.array(parents, np.int32)


def _depths(parent: Ints) -> Ints:
    depth, above = (parent >= 0).astype(np.int32), parent.copy()
    climbing = np.flatnonzero(above >= 0)
    while len(climbing):
        reached = above[climbing].astype(np.intp)
        depth[climbing] += depth[reached]
        above[climbing] = further = above[reached]
        climbing = climbing.compress(further >= 0)
    return depth
