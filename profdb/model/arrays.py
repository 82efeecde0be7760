"""Grouping, matching and interval arithmetic on numpy columns."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from math import prod
from typing import Any, Literal, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from profdb.model.codes import Codes as Codes
from profdb.model.tables import Ints, Mask

Number = TypeVar("Number", bound=np.generic)

# Temporary arrays of this many rows stay in the processor's cache.
BLOCK = 2**16
_MOST_LARGE_BLOCKS = 24
# Python is done with this many rows before numpy has started, which counts in a run of many small ranks.
_FEW = 64
# In plain steps up a chain: what `nearest` costs for each item, and what it costs to start a round of steps.
_STEPS_PER_ITEM, _STEPS_PER_ROUND = 4, 500


def blocks(length: int, times: int = 1) -> Iterator[slice]:
    """At least one, even if it is empty."""
    return (slice(at, at + times * BLOCK) for at in range(0, max(length, 1), times * BLOCK))


def large_blocks(length: int) -> Iterator[slice]:
    """Few, for work in which each block also costs a pass over a whole timeline."""
    return blocks(length, max(4, -(-length // (_MOST_LARGE_BLOCKS * BLOCK))))


def large_blocks_of(totals: Ints) -> Iterator[slice]:
    """`large_blocks` for items of unequal sizes, given the running total of those."""
    stops = totals.searchsorted([part.stop for part in large_blocks(int(totals[-1]))], side="right")
    return (slice(*edges) for edges in pairwise(sorted({0, *stops.tolist()})))


def by_blocks(function: Callable[..., Any], *columns: Ints) -> NDArray[Any]:
    """For a function whose every row depends on only that row of the columns."""
    first: NDArray[Any] = function(*(column[:BLOCK] for column in columns))
    if len(columns[0]) <= BLOCK:
        return first
    result = np.empty(len(columns[0]), first.dtype)
    result[:BLOCK] = first
    for at in range(BLOCK, len(result), BLOCK):
        result[at : at + BLOCK] = function(*(column[at : at + BLOCK] for column in columns))
    return result


def look_up(values: NDArray[Number], codes: Ints) -> NDArray[Number]:
    """`values[codes]`. With 32-bit codes, indexing is slower, and one `take` would copy them all."""
    if len(codes) <= BLOCK:
        return values.take(codes)
    result = np.empty(len(codes), values.dtype)
    for part in blocks(len(codes)):
        result[part] = values.take(codes[part])
    return result


def where(mask: Mask) -> Ints:
    """`np.flatnonzero`, in half the memory if that is much."""
    if _position_type(len(mask)) is np.int64:
        return mask.nonzero()[0]
    found, filled = np.empty(np.count_nonzero(mask), np.int32), 0
    for part in blocks(len(mask)):
        own = mask[part].nonzero()[0]
        found[filled : (filled := filled + len(own))] = own + part.start
    return found


def present(codes: Ints, bound: int) -> list[int]:
    """The codes that occur, in rising order and without -1."""
    occurs = np.zeros(bound + 1, np.bool_)
    occurs[codes] = True
    return occurs[:-1].nonzero()[0].tolist()


def narrow_type(bound: int) -> type[np.signedinteger[Any]]:
    """For codes and counts up to `bound`, with room for one more."""
    return np.int8 if bound < 2**7 - 1 else np.int16 if bound < 2**15 - 1 else np.int32


def group(*columns: Ints) -> tuple[Ints, Ints]:
    """Number the distinct rows in the order in which they first come.

    Returns each row's group, and each group's first row.
    """
    if len(columns[0]) <= _FEW:
        rows = zip(*(column.tolist() for column in columns), strict=True)
        firsts: dict[tuple[int, ...], int] = {}
        leaders = [firsts.setdefault(row, at) for at, row in enumerate(rows)]
        first = np.array(list(firsts.values()), np.int64)
        return first.searchsorted(leaders).astype(np.int32), first
    ranges = [(low := int(column.min()), int(column.max()) - low + 1) for column in columns]
    if all(width == 1 for _, width in ranges):
        return np.zeros(len(columns[0]), np.int32), np.zeros(1, np.int64)
    is_narrow = prod(width for _, width in ranges) < 2**31 and all(abs(low) < 2**31 for low, _ in ranges)
    key: Ints = np.zeros(len(columns[0]), np.int32) if is_narrow else np.zeros(len(columns[0]), np.int64)
    values = 1
    for column, (low, width) in zip(columns, ranges, strict=True):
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
    return look_up(slots, key), first


def distinct(column: Ints) -> tuple[Ints, Ints]:
    """`group` for one column."""
    groups = _hashed(column)
    highest = np.maximum.accumulate(groups)
    return groups, np.flatnonzero(np.concatenate(([True], highest[1:] > highest[:-1]))[: len(groups)])


def _hashed(column: Ints) -> Ints:
    codes: Ints = pa.array(column).dictionary_encode().indices.to_numpy()
    return codes


def sum_by(groups: Ints, values: Ints | Mask, length: int) -> Ints:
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
    order = None if in_order else stable_order(codes)
    ordered = codes if order is None else look_up(codes, order)
    edges = [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist(), len(codes)]
    kind = _position_type(len(codes))
    for first, last in pairwise(edges):
        yield int(ordered[first]), np.arange(first, last, dtype=kind) if order is None else order[first:last]


def stable_order(values: Ints) -> Ints:
    return values.argsort(kind="stable").astype(_position_type(len(values)), copy=False)


def _position_type(length: int) -> type[np.signedinteger[Any]]:
    """64 bits are faster to index with."""
    return np.int64 if length <= 16 * BLOCK else np.int32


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
    is_settled, moving = np.append(wanted, True), []
    for part in blocks(length):
        own = pointer[:length][part]
        own[:] = np.where(
            wanted[part], np.arange(part.start, part.start + len(own), dtype=np.int32), up[part]
        )
    for part in blocks(length):
        moving.append(
            _leap(pointer, is_settled, where(~is_settled.take(pointer[:length][part])) + part.start)
        )
    # Each round doubles the distance covered. The bound ends cycles, which damaged links can form.
    for _ in range(length.bit_length()):
        moving = [_leap(pointer, is_settled, each) for each in moving if len(each)]
    for each in moving:
        pointer[each] = -1
    return pointer[:length]


def _leap(pointer: Ints, is_settled: Mask, moving: Ints) -> Ints:
    """Point these items to where their targets point. Returns those that must go on."""
    pointer[moving] = reached = pointer.take(pointer.take(moving))
    return moving.compress(~is_settled.take(reached)).astype(np.int32)


def nearest_from(starts: Ints, up: Ints, wanted: Mask) -> Ints:
    """`nearest` for some items only. Plain steps settle them sooner, unless they are many and lie deep."""
    if not len(starts) or not wanted.any():
        return np.full_like(starts, -1)
    reached, steps_left = starts.copy(), _STEPS_PER_ITEM * (len(up) + _STEPS_PER_ROUND)
    for part in blocks(len(starts)):
        own = reached[part]
        moving = (own >= 0).nonzero()[0]
        while len(moving):
            if steps_left <= 0:
                reached[:] = follow(nearest(up, wanted), reached)
                return reached
            steps_left -= len(moving) + _STEPS_PER_ROUND
            moving = moving[~wanted[own[moving]]]
            own[moving] = above = up[own[moving]]
            moving = moving[above >= 0]
    return reached


def count_until(edges: Ints, times: Ints, side: Literal["left", "right"] = "right") -> Ints:
    """`edges.searchsorted(times, side)`. Many rising times are counted sooner by searching for the edges."""
    if len(times) <= _FEW or (times[1:] < times[:-1]).any():
        return edges.searchsorted(times, side)
    first, last = edges.searchsorted(times[[0, -1]], side)
    if 2 * (last - first) > len(times):
        return edges[first:last].searchsorted(times, side) + int(first)
    passed = times.searchsorted(edges[first:last], "left" if side == "right" else "right")
    return np.repeat(np.arange(first, last + 1), np.diff(passed, prepend=0, append=len(times)))


def containing(starts: Ints, ends: Ints, times: Ints) -> Ints:
    """The interval that holds each time, among sorted ones that do not overlap; else -1."""
    if not len(starts):
        return np.full(len(times), -1, np.int32)

    def find(times: Ints) -> Ints:
        found = (count_until(starts, times) - 1).astype(np.int32)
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
        if (starts[1:] < starts[:-1]).any():
            order = stable_order(starts)
            starts, ends = look_up(starts, order), look_up(ends, order)
        reach = np.maximum.accumulate(ends)
        edges = np.concatenate(([True], starts[1:] > reach[:-1], [True]))
        self.starts, self.ends = starts[edges[: len(starts)]], reach[edges[1 : len(starts) + 1]]
        del reach
        self._before = np.zeros(len(self.starts) + 1, np.int64)
        np.subtract(self.ends, self.starts, out=self._before[1:]).cumsum(out=self._before[1:])

    @property
    def total(self) -> int:
        return int(self._before[-1])

    def within(self, starts: Ints, ends: Ints) -> Ints:
        """How much of each interval is covered."""
        return by_blocks(lambda starts, ends: self._until(ends) - self._until(starts), starts, ends)

    def _until(self, times: Ints) -> Ints:
        if not len(self.starts):
            return np.zeros(len(times), np.int64)
        begun = count_until(self.starts, times)
        unfinished = np.where(begun > 0, np.maximum(self.ends[begun - 1] - times, 0), 0)
        covered: Ints = self._before[begun] - unfinished
        return covered
