"""The arguments of events: kept as text, and parsed only where a dialect asks."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import Any, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profdb.io.spill import Spill
from profdb.model.arrays import group
from profdb.model.tables import MISSING, Ints
from profdb.model.threads import cores, helpers, map_ahead
from profdb.model.timeline import PackedArgs

Wanted = TypeVar("Wanted")
_ASCII = "".join(map(chr, range(1, 128)))
_MOST_REMEMBERED = 10**5


def packed(array: bytes, lengths: Ints, spill: Spill | None) -> PackedArgs:
    """From a JSON array of events' `args`, and the length of each. An object's members stay in one text."""
    # Each piece is a bracket or comma, and then a value.
    offsets = np.append(0, np.cumsum(lengths + 1)).astype(np.int32)
    pieces = pa.Array.from_buffers(pa.binary(), len(lengths), [None, *map(pa.py_buffer, (offsets, array))])
    if not (is_object := np.frombuffer(array, np.uint8)[offsets[:-1] + 1] == ord("{")).all():
        pieces = pc.if_else(is_object, pieces, b",{}")
    texts = pc.ascii_trim_whitespace(pc.binary_slice(pieces, 2, -1).view(pa.string()))
    return _from_texts(texts, spill)


def taken(args: list[PackedArgs], events: Ints) -> list[PackedArgs]:
    """The arguments of only these events, which are in rising order."""
    spill = Spill() if len(args) > 1 else None
    return list(_by_batch(args, events, lambda _, texts: _from_texts(texts, spill)))


def _from_texts(texts: pa.Array, spill: Spill | None) -> PackedArgs:
    has_members = pc.binary_length(texts).to_numpy() > 0
    members = pa.DictionaryArray.from_arrays(np.flatnonzero(has_members).astype(np.int32), texts, safe=False)
    firsts = np.append(0, np.cumsum(has_members)).astype(np.int32)
    lists = pa.ListArray.from_arrays(firsts, members)
    return spill.keep_args(lists) if spill else PackedArgs(len(lists), lambda: lists)


def parsed(
    args: list[PackedArgs], events: Ints, kind: type[Wanted], having: str | None = None
) -> Iterator[tuple[Ints, list[Wanted]]]:
    """The arguments of these events, in rising order and in batches; only of those `having` a key."""

    def as_array(own: Ints, texts: pa.Array) -> tuple[Ints, bytes]:
        if having:
            found = pc.match_substring_regex(texts, having)
            own, texts = own[found.to_numpy(zero_copy_only=False)], texts.filter(found)
        objects = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "},{")[0].as_buffer()
        return own, b"".join((b"[{", objects, b"}]"))

    for own, array in _by_batch(args, events, as_array):
        yield own, _decoder(list[kind]).decode(array)[: len(own)]  # type: ignore[valid-type]


@cache
def _decoder(kind: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, float_hook=float)


def first_with_same_lists(args: list[PackedArgs], events: Ints, label: Ints) -> Ints:
    """For each of these events, an early one with its label whose arguments hold the same lists; else itself.

    Counters such as ids stand before the first list and after the last.
    """

    def cases(own: Ints, texts: pa.Array) -> tuple[Ints, pa.Array, Ints, Ints]:
        lists = pc.ascii_rtrim(pc.ascii_ltrim(texts, _ASCII.replace("[", "")), _ASCII.replace("]", ""))
        return own, lists, *group(label[own], lists.dictionary_encode().indices.to_numpy())

    found, earlier = [events[:0]], dict[tuple[int, bytes], int]()
    for own, lists, case, first in _by_batch(args, events, cases):
        if len(earlier) > _MOST_REMEMBERED:
            earlier.clear()
        keys = zip(label[own[first]].tolist(), lists.take(first).view(pa.binary()).to_pylist(), strict=True)
        firsts = np.array(list(map(earlier.setdefault, keys, own[first].tolist())))
        found.append(np.where(pc.binary_length(lists).to_numpy() > 0, firsts[case], own))
    return np.concatenate(found)


def _by_batch(
    args: list[PackedArgs], events: Ints, prepare: Callable[[Ints, pa.Array], Wanted]
) -> Iterator[Wanted]:
    """`prepare` takes a batch's share of these events and their texts. Arrow lets it run on every core."""
    firsts = [0, *accumulate(batch.length for batch in args)]
    edges = events.searchsorted(firsts).tolist()

    def prepared(at: int) -> Wanted:
        own = events[edges[at] : edges[at + 1]]
        return prepare(own, args[at].unpack().values.dictionary.take(own - firsts[at]))

    wanted = [at for at in range(len(args)) if edges[at] < edges[at + 1]]
    # Even a tiny trace has two batches, since its last event comes by itself.
    with helpers(cores() if len(wanted) > 2 else 0) as threads:
        yield from map_ahead(threads, prepared, wanted, cores())


def integers(values: Sequence[Any]) -> Ints:
    """MISSING for anything that is no 64-bit integer."""
    try:
        column = pa.array(values, pa.int64())
    except (pa.ArrowException, OverflowError, TypeError):
        column = pa.array([integer(value) for value in values], pa.int64())
    numbers: Ints = column.fill_null(MISSING).to_numpy()
    return numbers


def integer(value: object) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 19:
        return int(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and abs(value) < 2**63 else None


def text(value: object) -> str | None:
    return str(value) or None if isinstance(value, str | int) else None
