"""Putting a timeline's instants back among its events, each with its parent and its step."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events, parents
from profdb.ingest.rollup.timeline.steps import Steps
from profdb.model.arrays import count_until, follow, members
from profdb.model.tables import Ints
from profdb.model.timeline import NONE


class Listed(NamedTuple):
    """A batch of events. `parent` and `cause` are positions in the timeline, and `step` in its steps."""

    track: Ints
    label: Ints
    start_ps: Ints
    duration_ps: Ints
    self_ps: Ints
    parent: Ints
    cause: Ints
    depth: Ints
    step: Ints


def with_instants(
    events: Events, steps: Steps, listed: Callable[[slice], Listed], parts: dict[int, slice]
) -> Iterator[Listed]:
    """For each run of events, given by its places. `listed` takes positions in the timeline."""
    if (instants := events.timeline.instants) is None:
        yield from map(listed, parts.values())
        return
    in_order = lru_cache(1)(events.in_order)
    for run, part in parts.items():
        first, last = instants.place.searchsorted(np.array([part.start, part.stop], instants.place.dtype))
        own, places = listed(slice(first, last)), instants.place[first:last] - part.start
        if len(places) == part.stop - part.start:
            yield own
            continue
        label, start_ps = (column.to_numpy() for column in instants.runs[run]().columns)
        track = np.repeat(own.track, np.diff(places, append=part.stop - part.start) - 1)
        parent = np.concatenate(
            [_around(events, *in_order(code), start_ps[its]) for code, its in members(track)]
        )
        step = steps.of_instants(events, parent, start_ps)
        no_time, no_cause = np.zeros_like(start_ps), np.full_like(parent, NONE)
        depth = follow(events.depth, parent) + 1
        aside = Listed(track, label, start_ps, no_time, no_time, parent, no_cause, depth, step)
        order = np.full(part.stop - part.start, NONE)
        order[places] = np.arange(len(places))
        order[order == NONE] = np.arange(len(places), len(order))
        yield Listed(*(np.concatenate(pair).take(order) for pair in zip(own, aside, strict=True)))


def _around(events: Events, on_track: Ints, start_ps: Ints, times: Ints) -> Ints:
    """The innermost of a track's events at each of these rising times."""
    first, last = start_ps.searchsorted(times[[0, -1]], side="right")
    begun = [int(on_track[first - 1])] if first else []
    while begun and events.parent[begun[-1]] != NONE:
        begun.append(int(events.parent[begun[-1]]))
    near = np.concatenate((np.array(begun[::-1], on_track.dtype), on_track[first:last]))
    slots = len(begun) + count_until(start_ps[first:last], times)
    around = parents(np.insert(events.end_ps(near), slots, times))
    return follow(np.insert(near, slots, NONE), around[slots + np.arange(len(slots))])
