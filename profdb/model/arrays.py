"""Grouping, matching and interval arithmetic on numpy columns."""

from collections.abc import Callable, Hashable, Iterator
from functools import cache
from itertools import pairwise
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profdb.model.tables import Ints, Mask

Item = TypeVar("Item", bound=Hashable)

# Temporary arrays of this many rows stay in the processor's cache.
BLOCK = 2**16


def blocks(length: int, times: int = 1) -> Iterator[slice]:
    """At least one, even if it is empty."""
    return (slice(at, at + times * BLOCK) for at in range(0, max(length, 1), times * BLOCK))


def by_blocks(function: Callable[..., Ints], *columns: Ints) -> Ints:
    """For a function whose every row depends on only that row of the columns."""
    first = function(*(column[:BLOCK] for column in columns))
    if len(columns[0]) <= BLOCK:
        return first
    result = np.empty(len(columns[0]), first.dtype)
    result[:BLOCK] = first
    for at in range(BLOCK, len(result), BLOCK):
        result[at : at + BLOCK] = function(*(column[at : at + BLOCK] for column in columns))
    return result


class Codes(Generic[Item]):
    """Numbers distinct items in the order in which they first come."""

    def __init__(self) -> None:
        self._codes: dict[Item, int] = {}
        self.items: list[Item] = []

    def __call__(self, item: Item) -> int:
        code = self._codes.get(item)
        if code is None:
            code = self._codes[item] = len(self.items)
            self.items.append(item)
        return code

    def __contains__(self, item: Item) -> bool:
        return item in self._codes


def group(*columns: Ints) -> tuple[Ints, Ints]:
    """Number the distinct rows in the order in which they first come.

    Returns each row's group, and each group's first row.
    """
    if not len(columns[0]):
        return np.zeros(0, np.int32), np.zeros(0, np.int64)
    key, values = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        low = int(column.min())
        width = int(column.max()) - low + 1
        if width == 1:
            continue
        if width >= 2**31:
            column, low, width = _hashed(column), 0, len(column)
        if values * width >= 2**63:
            key, values = _hashed(key).astype(np.int64), len(key)
        key *= width
        key += column
        key -= low
        values *= width
    return _distinct_below(key, values) if values <= max(4 * len(key), 2**12) else distinct(key)


def _distinct_below(key: Ints, bound: int) -> tuple[Ints, Ints]:
    """A table with a slot for every possible key is much faster than hashing."""
    slots = np.full(bound, len(key), np.int32)
    for at in range(0, len(key), BLOCK):
        np.minimum.at(slots, key[at : at + BLOCK], np.arange(at, min(at + BLOCK, len(key)), dtype=np.int32))
    first = np.sort(slots[slots < len(key)]).astype(np.int64)
    slots[key[first]] = np.arange(len(first), dtype=np.int32)
    return slots[key], first


def distinct(column: Ints) -> tuple[Ints, Ints]:
    """`group` for one column."""
    groups = _hashed(column)
    highest = np.maximum.accumulate(groups)
    return groups, np.flatnonzero(np.concatenate(([True], highest[1:] > highest[:-1]))[: len(groups)])


def _hashed(column: Ints) -> Ints:
    codes: Ints = pa.array(column).dictionary_encode().indices.to_numpy()
    return codes


def sum_by(groups: Ints, values: Ints, length: int) -> Ints:
    """Exact sums, which `bincount` is not: it adds floats."""
    totals = np.zeros(length, np.int64)
    for part in blocks(len(groups)):
        np.add.at(totals, groups[part], values[part].astype(np.int64, copy=False))
    return totals


def members(codes: Ints) -> Iterator[tuple[int, Ints]]:
    """Each code that occurs, with its positions in rising order."""
    if not len(codes):
        return
    in_order = bool((codes[1:] >= codes[:-1]).all())
    order = None if in_order else np.argsort(codes, kind="stable")
    ordered = codes if order is None else codes[order]
    edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(codes)]
    for first, last in pairwise(edges):
        yield (
            int(ordered[first]),
            np.arange(first, last) if order is None else order[first:last],
        )


def rank_within(groups: Ints) -> Ints:
    """How many earlier rows have the same group."""
    order = np.argsort(groups, kind="stable")
    ordered = groups[order]
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(ordered, ordered)
    return ranks


def is_among(values: Ints, others: Ints) -> Mask:
    """`np.isin`, without sorting `values`."""
    found: Mask = pc.is_in(pa.array(values), pa.array(others)).to_numpy(zero_copy_only=False)
    return found


def match(keys: Ints, wanted: Ints) -> Ints:
    """The position of the last key that equals each wanted value; -1 where none does."""
    if not len(keys):
        return np.full(len(wanted), -1)
    order = np.argsort(keys, kind="stable")
    found = order[np.searchsorted(keys[order], wanted, side="right") - 1]
    return np.where(keys[found] == wanted, found, -1)


def match_in_time(keys: Ints, times: Ints, wanted: Ints, wanted_times: Ints) -> Ints:
    """Like `match`, where keys can be reused: the last use that is no later, else the first."""
    if not len(keys) or not len(wanted):
        return np.full(len(wanted), -1)
    codes = _hashed(np.concatenate((keys, wanted)))
    if codes[len(keys) - 1] == len(keys) - 1:
        return np.where(codes[len(keys) :] < len(keys), codes[len(keys) :], -1)
    ranks = np.unique(np.concatenate((times, wanted_times)), return_inverse=True)[1]
    moments = codes.astype(np.int64) * len(codes) + ranks
    order = np.argsort(moments[: len(keys)], kind="stable")
    after = np.searchsorted(moments[order], moments[len(keys) :], side="right")
    earlier, later = order[after - 1], order[after % len(keys)]
    is_earlier = (keys[earlier] == wanted) & (after > 0)
    return np.where(is_earlier, earlier, np.where(keys[later] == wanted, later, -1))


def follow(values: Ints, positions: Ints) -> Ints:
    """`values[position]`, and -1 for position -1."""
    if not len(values):
        return np.full_like(positions, -1)
    return by_blocks(lambda own: np.where(own >= 0, values.take(own), -1), positions)


def nearest(up: Ints, wanted: Mask) -> Ints:
    """For each item, the first wanted one among itself and those reached through `up`; else -1."""
    length = len(up)
    # The extra last slot is where -1 points, and it points to itself.
    pointer = np.full(length + 1, -1, np.int32)
    if not wanted.any():
        return pointer[:length]
    pointer[:length] = up
    pointer[:length][wanted] = np.flatnonzero(wanted)
    is_settled = np.append(wanted, True)
    moving = np.flatnonzero((pointer >= 0) & ~is_settled)
    reached = pointer.take(moving)
    # Each round doubles the distance covered. The bound ends cycles, which damaged links can form.
    for _ in range(length.bit_length() + 1):
        if not len(moving):
            break
        unsettled = np.flatnonzero(~is_settled.take(reached))
        moving = moving.take(unsettled)
        pointer[moving] = reached = pointer.take(reached.take(unsettled))
    pointer[moving] = -1
    return pointer[:length]


def nearest_from(starts: Ints, up: Ints, wanted: Mask) -> Ints:
    """`nearest` for some items only. Most chains are short, so a few plain steps usually settle all."""
    settled = cache(lambda: nearest(up, wanted))

    def climb(starts: Ints) -> Ints:
        reached = starts.copy()
        moving = np.flatnonzero(reached >= 0)
        for _ in range(8):
            moving = moving[~wanted[reached[moving]]]
            reached[moving] = above = up[reached[moving]]
            if not len(moving := moving[above >= 0]):
                return reached
        return follow(settled(), reached)

    return by_blocks(climb, starts)


def containing(starts: Ints, ends: Ints, times: Ints) -> Ints:
    """The interval that holds each time, among sorted ones that do not overlap; else -1."""
    if not len(starts):
        return np.full(len(times), -1, np.int32)

    def find(times: Ints) -> Ints:
        found = (np.searchsorted(starts, times, side="right") - 1).astype(np.int32)
        found[times > ends.take(found)] = -1
        return found

    return by_blocks(find, times)


def outermost(starts: Ints, ends: Ints) -> Ints:
    """The positions, in time order, of the intervals that start outside all earlier ones."""
    order = np.lexsort((-ends, starts))
    reach = np.maximum.accumulate(ends[order])
    return order[np.concatenate(([True], starts[order][1:] >= reach[:-1]))[: len(order)]]


class Cover:
    """The union of intervals."""

    def __init__(self, starts: Ints, ends: Ints) -> None:
        order = np.argsort(starts, kind="stable")
        starts, reach = starts[order], np.maximum.accumulate(ends[order])
        opens = np.concatenate(([True], starts[1:] > reach[:-1]))[: len(starts)]
        self.starts = starts[opens]
        self.ends = reach[np.roll(opens, -1)]
        self._before = np.concatenate(([0], np.cumsum(self.ends - self.starts)))

    @property
    def total(self) -> int:
        return int(self._before[-1])

    def within(self, starts: Ints, ends: Ints) -> Ints:
        """How much of each interval is covered."""
        return by_blocks(lambda starts, ends: self._until(ends) - self._until(starts), starts, ends)

    def _until(self, times: Ints) -> Ints:
        if not len(self.starts):
            return np.zeros(len(times), np.int64)
        begun = np.searchsorted(self.starts, times, side="right")
        unfinished = np.where(begun > 0, np.maximum(self.ends[begun - 1] - times, 0), 0)
        covered: Ints = self._before[begun] - unfinished
        return covered
