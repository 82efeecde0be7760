"""Decoding many XEvents at once: one field of every message at a time, with numpy."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from profdb import limits
from profdb.arrays import distinct
from profdb.errors import ReadError
from profdb.readers.shared.wire import DELIMITED, FIXED32, FIXED64, VARINT, WireError
from profdb.tables import Ints

# A tag and a value can be read past the last message's end before that is noticed.
_PADDING = bytes(32)
_FIRST_BYTES = np.array([256**length - 1 for length in range(8)] + [0])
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
_IS_VALUE = np.isin(np.arange(64), list(Kind)[1:])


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


class _Fields(NamedTuple):
    """The next field of each unfinished message. A delimited field's value is its length."""

    message: Ints
    tag: Ints
    value: Ints
    end: Ints


class _Buffer:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self._bytes = np.frombuffer(content, np.uint8)
        # The eight bytes that start at every position.
        self._words = np.ndarray((len(content) - 7,), "<u8", content, strides=(1,))

    def pieces(self, starts: Ints, ends: Ints) -> pa.LargeBinaryArray:
        """The bytes of ranges that are in order."""
        # Every second item of this array is a piece, and the others are what lies between them.
        edges = np.full(2 * len(starts) + 1, len(self.content))
        edges[:-1:2], edges[1::2] = starts, ends
        buffers = [None, pa.py_buffer(edges), pa.py_buffer(self.content)]
        return pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, buffers).take(
            np.arange(0, len(edges) - 1, 2)
        )

    def keys(self, starts: Ints, ends: Ints) -> Ints:
        """A number for each range, equal where the bytes are. Up to seven bytes are their own number."""
        lengths = np.minimum(ends - starts, 8)
        keys = self._words[starts].view(np.int64)
        keys &= _FIRST_BYTES.take(lengths)
        longer = np.flatnonzero(lengths == 8)
        keys[longer] = (
            self.pieces(starts.take(longer), ends.take(longer)).dictionary_encode().indices.to_numpy()
        )
        keys |= lengths << 56
        return keys

    def varints(self, at: Ints) -> tuple[Ints, Ints]:
        """The values, and the positions after them."""
        first = self._bytes.take(at)
        values, after = first.astype(np.int64), at + 1
        if first.max(initial=0) < 128:
            return values, after
        longer = np.flatnonzero(first > 127)
        if len(longer) == len(at):
            return self._long_varints(at)
        values[longer], after[longer] = self._long_varints(at.take(longer))
        return values, after

    def _long_varints(self, at: Ints) -> tuple[Ints, Ints]:
        word = self._words[at]
        stops = ~word & _STOP_BITS
        own_bits = stops ^ (stops - 1)
        after = at + (np.bitwise_count(own_bits) >> 3)
        word &= own_bits
        word = (word & 0x007F007F007F007F) | (word & 0x7F007F007F007F00) >> 1
        word = (word & 0x00003FFF00003FFF) | (word & 0x3FFF00003FFF0000) >> 2
        word = (word & 0x000000000FFFFFFF) | (word & 0x0FFFFFFF00000000) >> 4
        if len(wide := np.flatnonzero(stops == 0)):
            ninth, tenth = (self._bytes.take(at[wide] + n).astype(np.uint64) for n in (8, 9))
            has_tenth = ninth >> 7
            if (has_tenth & tenth >> 7).any():
                raise WireError("a number does not end")
            word[wide] |= (ninth & 127) << 56 | (tenth & has_tenth) << 63
            after[wide] += 1 + has_tenth.astype(np.int64)
        return word.view(np.int64), after

    def fields(self, at: Ints, end: Ints) -> Iterator[_Fields]:
        message = np.arange(len(at))
        for _ in range(limits.EVENT_FIELDS + 1):
            if not (is_unfinished := at < end).all():
                unfinished = np.flatnonzero(is_unfinished)
                message, at, end = message.take(unfinished), at.take(unfinished), end.take(unfinished)
            if not len(at):
                return
            tag, value, at = self._field(at)
            if (at > end).any():
                raise WireError("a field runs past the end of its message")
            yield _Fields(message, tag, value, at)
        raise ReadError(f"has an event with more than {limits.EVENT_FIELDS:,} stats.", "too_large")

    def _field(self, at: Ints) -> tuple[Ints, Ints, Ints]:
        """The tags, the values, and the positions after them."""
        tag: Ints = self._bytes.take(at).view(np.int8)
        if 8 <= (low := int(tag.min())) == tag.max() and low & 7 in (VARINT, DELIMITED):
            return tag, *self._values(np.array([low & 7]), at + 1)
        tag, at = self.varints(at)
        if tag.min() < 8 or tag.max() >= 2**32:
            raise WireError("a field has an impossible number")
        return tag, *self._values(tag & 7, at)

    def _values(self, wire_type: Ints, at: Ints) -> tuple[Ints, Ints]:
        if (wire_type & ~DELIMITED).any():
            return self._mixed_values(wire_type, at)
        value, after = self.varints(at)
        if wire_type.any():
            length = value if wire_type.all() else value * (wire_type >> 1)
            if length.min() < 0 or length.max() > len(self.content):
                raise WireError("a field has an impossible length")
            after += length
        return value, after

    def _mixed_values(self, wire_type: Ints, at: Ints) -> tuple[Ints, Ints]:
        fixed = (wire_type == FIXED64) | (wire_type == FIXED32)
        if (wire_type[~fixed] & ~DELIMITED).any():
            raise WireError("a field has an unknown wire type")
        value, after = self._words[at].view(np.int64), at + np.where(wire_type == FIXED64, 8, 4)
        value[~fixed], after[~fixed] = self._values(wire_type[~fixed], at[~fixed])
        return value, after


def decode_events(content: bytes, starts: Ints, ends: Ints) -> RawEvents:
    """The events are in the file's order. Raises WireError where the protobuf library would refuse them."""
    count, first = len(starts), int(starts[0])
    buffer = _Buffer(b"".join((memoryview(content)[first : ends[-1]], _PADDING)))
    columns = {tag: np.zeros(count, np.int64) for tag in (_METADATA_ID, _OFFSET, _DURATION, _OCCURRENCES)}
    stat_counts = np.zeros(count, np.int64)
    rounds = []
    for fields in buffer.fields(starts - first, ends - first):
        for tag, (event, _, value, end) in _by_tag(fields, (*columns, _STAT)):
            if tag == _STAT:
                earlier = stat_counts.take(event)
                rounds.append((event, earlier, value, end))
                stat_counts[event] = earlier + 1
                continue
            columns[tag][event] = value
            if tag in (_OFFSET, _OCCURRENCES):
                # These two are a oneof: the later one wins.
                columns[_OFFSET + _OCCURRENCES - tag][event] = 0
    first_stat = np.cumsum(stat_counts) - stat_counts
    stat_starts, stat_ends = np.empty((2, stat_counts.sum()), np.int64)
    for event, earlier, length, end in rounds:
        position = first_stat.take(event) + earlier
        stat_starts[position], stat_ends[position] = end - length, end
    stats = _decode_stats(buffer, stat_counts, stat_starts, stat_ends)
    return RawEvents(
        columns[_METADATA_ID], columns[_OFFSET], columns[_DURATION], columns[_OCCURRENCES], stats
    )


def _by_tag(fields: _Fields, tags: tuple[int, ...]) -> Iterator[tuple[int, _Fields]]:
    low, high = int(fields.tag.min()), int(fields.tag.max())
    for tag in tags:
        if low == tag == high:
            yield tag, fields
        elif low <= tag <= high and len(chosen := np.flatnonzero(fields.tag == tag)):
            yield tag, _Fields(*(column.take(chosen) for column in fields))


def _decode_stats(buffer: _Buffer, counts: Ints, starts: Ints, ends: Ints) -> RawStats:
    """Most stats repeat byte for byte, so only the distinct ones are decoded."""
    code, first = distinct(buffer.keys(starts, ends))
    metadata_id, kind, value, value_end = np.zeros((4, len(first)), np.int64)
    for fields in buffer.fields(starts.take(first), ends.take(first)):
        for _, named in _by_tag(fields, (_METADATA_ID,)):
            metadata_id[named.message] = named.value
        valued = _IS_VALUE.take(fields.tag, mode="clip")
        if valued.any():
            stat, tag, its_value, end = fields if valued.all() else (column[valued] for column in fields)
            kind[stat], value[stat], value_end[stat] = tag, its_value, end
    delimited = np.flatnonzero((kind & 7) == DELIMITED)
    strings = buffer.pieces(value_end[delimited] - value[delimited], value_end[delimited]).to_pylist()
    value[delimited] = np.arange(len(delimited))
    return RawStats(counts, code, metadata_id, kind, value, strings)
