"""Stretches of time that each belong to one event, and cutting intervals along them."""

from typing import NamedTuple

import numpy as np

from profdb.ingest.rollup.nesting import Events
from profdb.model.arrays import blocks, members, nearest_from
from profdb.model.tables import Ints, Mask
from profdb.model.timeline import NONE, TrackKind

EARLIEST, LATEST = -(2**62), 2**62


class Stretches(NamedTuple):
    start_ps: Ints
    end_ps: Ints
    # An event, unless the maker says otherwise.
    owner: Ints

    def take(self, chosen: Ints | Mask) -> "Stretches":
        return Stretches(*(column[chosen] for column in self))

    def in_order(self) -> "Stretches":
        is_in_order = (self.start_ps[1:] >= self.start_ps[:-1]).all()
        return self if is_in_order else self.take(np.argsort(self.start_ps, kind="stable"))


def joined(parts: list[Stretches]) -> Stretches:
    nothing = Stretches(*[np.zeros(0, np.int64)] * 3)
    return parts[0] if len(parts) == 1 else Stretches(*map(np.concatenate, zip(nothing, *parts, strict=True)))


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
        return cls(edges[lasts], owner[lasts])

    def at(self, times: Ints) -> Ints:
        return self.owner[np.searchsorted(self.edges, times, side="right") - 1]

    def cut(self, start_ps: Ints, end_ps: Ints) -> tuple[Stretches, Ints]:
        """The pieces of these intervals, and the interval of each piece."""
        if len(parts := list(blocks(len(start_ps)))) == 1:
            return self._cut(start_ps, end_ps)
        pieces, intervals = zip(*(self._cut(start_ps[part], end_ps[part]) for part in parts), strict=True)
        for part, own in zip(parts, intervals, strict=True):
            own += part.start
        return joined(list(pieces)), np.concatenate(intervals)

    def _cut(self, start_ps: Ints, end_ps: Ints) -> tuple[Stretches, Ints]:
        first = np.searchsorted(self.edges, start_ps, side="right") - 1
        counts = np.where(end_ps > start_ps, np.searchsorted(self.edges, end_ps) - first, 0)
        interval = np.repeat(np.arange(len(first)), counts)
        slot = np.arange(len(interval)) + np.repeat(first - (np.cumsum(counts) - counts), counts)
        start = np.maximum(start_ps[interval], self.edges[slot])
        until = np.where(slot < len(self.edges) - 1, self.edges.take(slot + 1, mode="clip"), LATEST)
        end = np.minimum(end_ps[interval], until)
        return Stretches(start, end, self.owner[slot]), interval


def innermost(events: Events, among: Mask) -> dict[int, Stretches]:
    """By track and in order: the stretches in which each of these events runs with none of them inside it."""
    among = among & (events.duration_ps > 0)
    chosen = np.flatnonzero(among)
    around = nearest_from(events.parent[chosen], events.parent, among)
    by_track = {}
    for track, its in members(events.timeline.track[chosen]):
        own = chosen[its]
        if ((start := events.exact_start_ps[own])[1:] <= start[:-1]).any():
            order = np.lexsort((events.depth[own], start))
            its, own, start = its[order], own[order], start[order]
        found = Stretches(start, start + events.duration_ps[own], own)
        if events.timeline.tracks[track].kind == TrackKind.NESTED and (start[1:] < found.end_ps[:-1]).any():
            found = _flattened(events, found, around[its])
        if events.timeline.device_start_ps is not None:
            # Events nest by their device's clock, and meet the host's events by the host's.
            shift = events.start_ps[found.owner] - events.exact_start_ps[found.owner]
            found = Stretches(found.start_ps + shift, found.end_ps + shift, found.owner).in_order()
        by_track[track] = found
    return by_track


def _flattened(events: Events, whole: Stretches, around: Ints) -> Stretches:
    """An event takes over at its start, and hands back to the one around it at its end."""
    # Rounded times let an event start just before its neighbour ends, which then has nothing to hand back.
    latest = np.searchsorted(whole.start_ps, whole.end_ps) - 1
    handing = np.flatnonzero(whole.end_ps[latest] <= whole.end_ps)[::-1]
    # At one moment the last entry counts: the innermost start, else the outermost end.
    times = np.concatenate((whole.end_ps[handing], whole.start_ps))
    order = np.argsort(times, kind="stable")
    times, owner = times[order], np.concatenate((around[handing], whole.owner))[order]
    kept = np.flatnonzero((times[1:] > times[:-1]) & (owner[:-1] >= 0))
    owner = owner[kept]
    end_ps = np.minimum(times[kept + 1], events.exact_start_ps[owner] + events.duration_ps[owner])
    found = Stretches(times[kept], end_ps, owner)
    return found.take(found.end_ps > found.start_ps)


def last_to_end(stretches: Stretches, times: Ints) -> Ints:
    """The position of the stretch that ends last without ending after each time; else NONE."""
    order = np.argsort(stretches.end_ps, kind="stable")
    return np.append(order, NONE)[np.searchsorted(stretches.end_ps[order], times, side="right") - 1]


def run_starts(*columns: Ints) -> Ints:
    """The rows that differ from the one before."""
    differs = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return np.flatnonzero(np.append(True, differs)[: len(columns[0])])
