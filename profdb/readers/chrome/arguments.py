"""The arguments of events: kept as text, and parsed only where a dialect asks."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profdb.readers.shared.timeline import PackedArgs
from profdb.tables import MISSING, Ints

Wanted = TypeVar("Wanted")


def packed(joined: bytes, lengths: Ints, compressed: bool) -> PackedArgs:
    """From each event's `args` value, one after the other. All an object's members stay in one text."""
    offsets = np.concatenate(([0], np.cumsum(lengths))).astype(np.int32)
    values = pa.Array.from_buffers(
        pa.binary(), len(lengths), [None, pa.py_buffer(offsets), pa.py_buffer(joined)]
    )
    texts = pc.ascii_trim_whitespace(pc.binary_slice(values, 1, -1).view(pa.string()))
    is_object = np.frombuffer(joined, np.uint8)[offsets[:-1]] == ord("{")
    has_members = is_object & (pc.binary_length(texts).to_numpy() > 0)
    codes = np.flatnonzero(has_members).astype(np.int32)
    members = pa.DictionaryArray.from_arrays(codes, texts, safe=False)
    firsts = np.append(0, np.cumsum(has_members)).astype(np.int32)
    return PackedArgs(pa.ListArray.from_arrays(firsts, members), compressed)


def parsed(args: list[PackedArgs], events: Ints, kind: type[Wanted]) -> Iterator[tuple[Ints, list[Wanted]]]:
    """The arguments of these events, which are in rising order, one batch at a time."""
    decoder, first = msgspec.json.Decoder(list[kind], float_hook=float), 0  # type: ignore[valid-type]
    for batch in args:
        own = events[np.searchsorted(events, first) : np.searchsorted(events, first + batch.length)]
        if len(own):
            members = batch.unpack().take(own - first)
            texts = pc.binary_join(members.cast(pa.list_(pa.string())), ",")
            objects = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "},{")[0].as_buffer()
            yield own, decoder.decode(b"".join((b"[{", objects, b"}]")))
        first += batch.length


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
    return value if type(value) is int and abs(value) < 2**63 else None


def text(value: object) -> str | None:
    return str(value) or None if isinstance(value, str | int) else None
