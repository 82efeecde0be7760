"""Stretches of time that each belong to one event, and cutting intervals along them."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.io.paging import Column, paged, release_memory
from profdb.model.arrays import (
    blocks,
    by_blocks,
    count_until,
    follow,
    look_up,
    members,
    nearest_from,
    stable_order,
    where,
)
from profdb.model.tables import Ints, Mask
from profdb.model.timeline import NONE, TrackKind

EARLIEST, LATEST = -(2**62), 2**62
# One start in so many tells well enough where blocks of stretches end.
_SAMPLED = 16


class Stretches(NamedTuple):
    start_ps: Ints
    end_ps: Ints
    # An event, unless the maker says otherwise.
    owner: Ints

    def take(self, chosen: Ints | Mask) -> "Stretches":
        if chosen.dtype == np.bool_:
            return self if chosen.all() else Stretches(*(column[chosen] for column in self))
        return Stretches(*(look_up(column, chosen) for column in self))  # type: ignore[arg-type]

    def clipped(self, since_ps: int, until_ps: int) -> "Stretches":
        return Stretches(np.maximum(self.start_ps, since_ps), np.minimum(self.end_ps, until_ps), self.owner)

    def paged(self) -> "Stretches":
        return Stretches(*map(paged, self))

    def in_order(self) -> "Stretches":
        return (
            self.take(stable_order(self.start_ps)) if (self.start_ps[1:] < self.start_ps[:-1]).any() else self
        )


def joined(parts: Iterable[Stretches]) -> Stretches:
    columns = Column(np.int64), Column(np.int64), Column(np.int32)
    for part in parts:
        for column, values in zip(columns, part, strict=True):
            column.append(values)
    return Stretches(*(column.values() for column in columns))


def side_by_side(tracks: list[Stretches]) -> Iterator[tuple[tuple[int, int], Stretches]]:
    """Windows of time, each with about a block of the tracks' stretches that reach into it, in order."""
    starts = np.sort(np.concatenate([each.start_ps[::_SAMPLED] for each in tracks]))
    cuts = {int(starts[part.start // _SAMPLED]) for part in blocks(len(starts) * _SAMPLED, 2) if part.start}
    for since_ps, until_ps in pairwise([EARLIEST, *sorted(cuts), LATEST]):
        parts = [
            slice(each.end_ps.searchsorted(since_ps, side="right"), each.start_ps.searchsorted(until_ps))
            for each in tracks
        ]
        own = (
            Stretches(*(column[part] for column in each)) for each, part in zip(tracks, parts, strict=True)
        )
        yield (since_ps, until_ps), joined(own).in_order()


class Schedule(NamedTuple):
    """Who owns each moment: `owner[i]` from `edges[i]` to the next edge."""

    edges: Ints
    owner: Ints

    @classmethod
    def of(cls, stretches: Stretches) -> "Schedule":
        """From stretches that are in order and do not overlap. NONE owns the time around them."""
        edges = np.append(EARLIEST, np.column_stack((stretches.start_ps, stretches.end_ps)))
        owner = np.full(len(edges), NONE, np.int32)
        owner[1::2] = stretches.owner
        lasts = np.append(edges[1:] > edges[:-1], True)
        return cls(paged(edges[lasts]), paged(owner[lasts]))

    def at(self, times: Ints) -> Ints:
        return self.owner[count_until(self.edges, times) - 1]

    def cut(self, start_ps: Ints, end_ps: Ints) -> tuple[Stretches, Ints]:
        """The pieces of these intervals, and the interval of each piece."""
        if len(parts := list(blocks(len(start_ps)))) == 1:
            return self._cut(start_ps, end_ps)
        pieces, intervals = zip(*(self._cut(start_ps[part], end_ps[part]) for part in parts), strict=True)
        for part, own in zip(parts, intervals, strict=True):
            own += part.start
        return joined(pieces), np.concatenate(intervals)

    def _cut(self, start_ps: Ints, end_ps: Ints) -> tuple[Stretches, Ints]:
        interval = np.flatnonzero(end_ps > start_ps)
        if len(interval) < len(start_ps):
            start_ps, end_ps = start_ps[interval], end_ps[interval]
        first = count_until(self.edges, start_ps) - 1
        counts = count_until(self.edges, end_ps, "left") - first
        if counts.max(initial=1) == 1:
            return Stretches(start_ps, end_ps, self.owner.take(first)), interval
        closing = np.cumsum(counts)
        opening = closing - counts
        slot = np.arange(closing[-1]) + np.repeat(first - opening, counts)
        # Pieces reach from edge to edge, except where their interval begins or ends.
        start, end = self.edges.take(slot), self.edges[1:].take(slot, mode="clip")
        start[opening], end[closing - 1] = start_ps, end_ps
        return Stretches(start, end, self.owner.take(slot)), np.repeat(interval, counts)


def innermost(events: Events, among: Mask) -> dict[int, Stretches]:
    """By track and in order: the stretches in which each of these events runs with none of them inside it."""
    among = among & (events.duration_ps > 0)
    chosen = where(among)
    around = nearest_from(look_up(events.parent, chosen), events.parent, among)
    by_track = {}
    for track, its in members(look_up(events.timeline.track, chosen)):
        own = look_up(chosen, its)
        if ((start := look_up(events.exact_start_ps, own))[1:] <= start[:-1]).any():
            order = np.lexsort((look_up(events.depth, own), start))
            its, own, start = its[order], own[order], start[order]
            del order
        found = Stretches(
            start, by_blocks(lambda at, each: at + events.duration_ps.take(each), start, own), own
        )
        if events.timeline.tracks[track].kind == TrackKind.NESTED and (start[1:] < found.end_ps[:-1]).any():
            parts = _flattened(events, found, look_up(around, its))
            del found, start, own
            found = joined(parts)
        if events.timeline.device_start_ps is not None:
            found = _on_hosts_clock(events, found, events.timeline.tracks[track].kind)
        by_track[track] = found.paged()
        del found
        release_memory(len(its))
    return by_track


def _on_hosts_clock(events: Events, stretches: Stretches, kind: TrackKind) -> Stretches:
    """Events nest by their device's clock, and meet the host's events by the host's."""
    start_ps = stretches.start_ps + events.start_ps[stretches.owner] - events.exact_start_ps[stretches.owner]
    length_ps = stretches.end_ps - stretches.start_ps
    if kind == TrackKind.NESTED:
        # The host's clock can jump back, and work that then overlapped would be lost from the busy time.
        earlier_ps = np.cumsum(length_ps) - length_ps
        start_ps = np.maximum.accumulate(start_ps - earlier_ps) + earlier_ps
    return Stretches(start_ps, start_ps + length_ps, stretches.owner).in_order()


def _flattened(events: Events, whole: Stretches, around: Ints) -> Iterator[Stretches]:
    """An event takes over at its start, and hands back to the one around it at its end."""
    starts = whole.start_ps
    # Rounded times let an event start just before its neighbour ends, which then has nothing to hand back.
    handing = where(
        by_blocks(lambda end: whole.end_ps.take(starts.searchsorted(end) - 1) <= end, whole.end_ps)
    )
    # At one moment the last entry counts: the innermost start, else the outermost end.
    handing = look_up(handing[::-1], stable_order(look_up(whole.end_ps, handing[::-1])))
    ends, first = look_up(whole.end_ps, handing), 0
    for part in blocks(len(starts)):
        # With the next block's first start, at which this one's last stretch ends.
        own = slice(part.start, part.stop + 1)
        last = ends.searchsorted(starts[part.stop], side="right") if part.stop < len(starts) else len(ends)
        times = np.concatenate((ends[first:last], starts[own]))
        order = np.argsort(times, kind="stable")
        times, owner = times[order], np.concatenate((around[handing[first:last]], whole.owner[own]))[order]
        kept = np.flatnonzero((times[1:] > times[:-1]) & (owner[:-1] >= 0))
        owner, first = owner[kept], last
        end_ps = np.minimum(times[kept + 1], events.exact_start_ps[owner] + events.duration_ps[owner])
        yield Stretches(times[kept], end_ps, owner).take(end_ps > times[kept])


def last_to_end(stretches: Stretches, times: Ints) -> Ints:
    """The position of the stretch that ends last without ending after each time; else NONE."""
    order = stable_order(stretches.end_ps)
    ends = look_up(stretches.end_ps, order)
    return by_blocks(lambda own: follow(order, np.asarray(ends.searchsorted(own, side="right")) - 1), times)


def run_starts(*columns: Ints) -> Ints:
    """The rows that differ from the one before."""
    differs = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return where(np.append(True, differs)[: len(columns[0])])
