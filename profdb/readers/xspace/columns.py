"""Decoding many XEvents at once: one field of every message at a time, with numpy.

Only the layout that protobuf libraries write is decoded here: known fields, in the order of their numbers.
Events in any other layout pass through the library first, which also judges what is damaged.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from profdb.io.content import Content
from profdb.io.wire import DELIMITED, FIXED64, VARINT, WireError
from profdb.model import limits
from profdb.model.arrays import distinct
from profdb.model.errors import ReadError
from profdb.model.tables import Ints
from profdb.readers.shared.proto import message_class

# An event's numbers can be read past the last event's end before that is noticed.
_PADDING = bytes(32)
_STOP_BITS = np.uint64(0x8080808080808080)


def _tag(number: int, wire_type: int) -> int:
    return number << 3 | wire_type


class Kind(IntEnum):
    """A stat's kind of value, by its field's tag."""

    NONE = 0
    REAL = _tag(2, FIXED64)
    UNSIGNED = _tag(3, VARINT)
    SIGNED = _tag(4, VARINT)
    TEXT = _tag(5, DELIMITED)
    BYTES = _tag(6, DELIMITED)
    REFERENCE = _tag(7, VARINT)


_METADATA_ID, _OFFSET, _DURATION, _OCCURRENCES = (_tag(number, VARINT) for number in (1, 2, 3, 5))
_STAT = _tag(4, DELIMITED)
_IS_VALUE = np.isin(np.arange(256), list(Kind)[1:])


class RawStats(NamedTuple):
    """A real's value is its bits; a string's is its position in `strings`."""

    # How many stats each event has.
    counts: Ints
    # For each stat in the file's order, its position in the next three columns.
    code: Ints
    metadata_id: Ints
    kind: Ints
    value: Ints
    strings: list[bytes]


class RawEvents(NamedTuple):
    metadata_id: Ints
    offset_ps: Ints
    duration_ps: Ints
    occurrences: Ints
    stats: RawStats


class _OtherLayoutError(WireError):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _OtherLayoutError("an event is not laid out as protobuf libraries write it")


class _Buffer:
    def __init__(self, content: bytes) -> None:
        self.content = b"".join((content, _PADDING))
        self.bytes = np.frombuffer(self.content, np.uint8)
        # The eight bytes that start at every position.
        self.words = np.ndarray((len(self.content) - 7,), "<u8", self.content, strides=(1,))

    def pieces(self, starts: Ints, ends: Ints) -> pa.LargeBinaryArray:
        """The bytes of ranges that are in order."""
        # Every second item of this array is a piece, and the others are what lies between them.
        edges = np.full(2 * len(starts) + 1, len(self.content))
        edges[:-1:2], edges[1::2] = starts, ends
        buffers = [None, pa.py_buffer(edges), pa.py_buffer(self.content)]
        return pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, buffers).take(
            np.arange(0, len(edges) - 1, 2)
        )

    def field(self, tag: int, at: Ints, end: Ints) -> Ints:
        """The number with this tag in each message that has it next, else 0. Moves `at` past it."""
        is_next = (self.bytes[at] == tag) & (at < end)
        if is_next.all():
            at += 1
            return self.varints(at)
        values, having = np.zeros(len(at), np.int64), np.flatnonzero(is_next)
        after = at[having] + 1
        values[having] = self.varints(after)
        at[having] = after
        return values

    def varints(self, at: Ints) -> Ints:
        """Moves `at` past them."""
        first = self.bytes[at]
        if first.max(initial=0) < 128:
            at += 1
            return first.astype(np.int64)
        word = self.words[at]
        stops = ~word
        stops &= _STOP_BITS
        wide = np.flatnonzero(stops == 0)
        stops ^= stops - 1
        word &= stops
        word &= ~_STOP_BITS
        lengths = np.bitwise_count(stops) >> 3
        # Close the gaps between pairs of bytes, then between pairs of those.
        for gap, upper in ((1, 0x7F007F007F007F00), (2, 0x3FFF00003FFF0000), (4, 0x0FFFFFFF00000000)):
            if lengths.max() > gap:
                np.bitwise_and(word, upper, out=stops)
                word ^= stops
                stops >>= gap
                word |= stops
        if len(wide):
            ninth, tenth = (self.bytes[at[wide] + n] for n in (8, 9))
            has_tenth = ninth >> 7
            _require(not (has_tenth & tenth >> 7).any())
            word[wide] |= (ninth & 127 | (tenth & has_tenth) << 7).astype(np.uint64) << 56
            lengths[wide] += 1 + has_tenth
        at += lengths
        return word.view(np.int64)

    def lengths(self, at: Ints) -> Ints:
        """Moves `at` past them, to their content."""
        lengths = self.varints(at)
        _require(lengths.view(np.uint64).max(initial=0) < len(self.content))
        return lengths


def decode_events(content: Content, starts: Ints, ends: Ints) -> RawEvents:
    """The events are in the file's order. Raises DecodeError where the protobuf library refuses them."""
    try:
        return _decode(_Buffer(content[starts[0] : ends[-1]]), starts - starts[0], ends - starts[0])
    except _OtherLayoutError:
        events = [_rewritten(content[start:end]) for start, end in zip(starts, ends, strict=True)]
        edges = np.cumsum([0, *map(len, events)])
        return _decode(_Buffer(b"".join(events)), edges[:-1].copy(), edges[1:])


def _rewritten(content: bytes) -> bytes:
    event = message_class("xspace.XEvent").FromString(content)
    event.DiscardUnknownFields()
    rewritten: bytes = event.SerializeToString()
    return rewritten


def _decode(buffer: _Buffer, at: Ints, end: Ints) -> RawEvents:
    metadata_id = buffer.field(_METADATA_ID, at, end)
    has_offset = buffer.bytes[at] == _OFFSET
    offset, duration = buffer.field(_OFFSET, at, end), buffer.field(_DURATION, at, end)
    counts, stat_starts, stat_lengths = _find_stats(buffer, at, end)
    # Only a count of occurrences can follow, and it is a oneof with the offset.
    _require(((at == end) | (at < end) & ~has_offset).all())
    occurrences = buffer.field(_OCCURRENCES, at, end)
    _require((at == end).all())
    stats = _decode_stats(buffer, counts, stat_starts, stat_lengths)
    return RawEvents(metadata_id, offset, duration, occurrences, stats)


def _find_stats(buffer: _Buffer, after: Ints, end: Ints) -> tuple[Ints, Ints, Ints]:
    """Each event's number of stats, and each stat's start and length. Moves `after` past them."""
    counts = np.zeros(len(end), np.int64)
    event, at = np.arange(len(end)), after.copy()
    rounds: list[tuple[Ints, Ints, Ints]] = []
    while True:
        goes_on = (buffer.bytes.take(at, mode="clip") == _STAT) & (at < end)
        if not goes_on.all():
            counts[event], after[event] = len(rounds), at
            rest = np.flatnonzero(goes_on)
            event, at, end = event[rest], at[rest], end[rest]
        if not len(event):
            break
        if len(rounds) == limits.EVENT_STATS:
            raise ReadError(f"has an event with more than {limits.EVENT_STATS:,} stats.", "too_large")
        at += 1
        length = buffer.lengths(at)
        rounds.append((event, at, length))
        at = at + length
    first = np.cumsum(counts) - counts
    starts, lengths = np.empty(counts.sum(), np.int64), np.empty(counts.sum(), np.int32)
    for earlier, (event, start, length) in enumerate(rounds):
        position = first[event]
        starts[earlier:][position], lengths[earlier:][position] = start, length.astype(np.int32)
    return counts, starts, lengths


def _decode_stats(buffer: _Buffer, counts: Ints, starts: Ints, lengths: Ints) -> RawStats:
    """Most stats repeat byte for byte, so only the distinct ones are decoded."""
    code, first = distinct(_keys(buffer, starts, lengths))
    at = starts[first]
    end = at + lengths[first]
    metadata_id = buffer.field(_METADATA_ID, at, end)
    kind = buffer.bytes[at]
    kind *= _IS_VALUE[kind] & (at < end)
    value = np.zeros(len(at), np.int64)
    strings: list[bytes] = []
    for wire_type in (VARINT, FIXED64, DELIMITED):
        stats = np.flatnonzero((kind & 7 == wire_type) & (kind > 0))
        after = at[stats] + 1
        if wire_type == VARINT:
            value[stats] = buffer.varints(after)
        elif wire_type == FIXED64:
            value[stats] = buffer.words[after].view(np.int64)
            after += 8
        else:
            after += (length := buffer.lengths(after))
            _require((after == end[stats]).all())
            value[stats], strings = np.arange(len(stats)), buffer.pieces(after - length, after).to_pylist()
        at[stats] = after
    _require((at == end).all())
    return RawStats(counts, code, metadata_id, kind.view(np.int8), value, strings)


def _keys(buffer: _Buffer, starts: Ints, lengths: Ints) -> Ints:
    """A number for each stat, equal where the bytes are: the bytes themselves if they fit, above the length."""
    short = np.minimum(lengths, 9).astype(np.uint8)
    keys = buffer.words[starts]
    # Eight bytes fit if the first is the usual tag, which happens to be 8 too.
    longer = np.flatnonzero(short + (keys.astype(np.uint8) != _METADATA_ID) > 8)
    keys <<= (8 - short) << 3
    keys |= short
    own_starts = starts[longer]
    codes = buffer.pieces(own_starts, own_starts + lengths[longer]).dictionary_encode().indices
    keys[longer] = codes.to_numpy().astype(np.uint64) << 8 | 9
    return keys.view(np.int64)
