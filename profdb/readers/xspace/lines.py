"""Finding where each event of a line lies, without a Python object for each.

An event's place follows from the one before it, which numpy cannot do. So every place that looks like
the start of an event is guessed, and a guess counts only once the walk from the line's start reaches it.
"""

from typing import Any, NamedTuple

import numpy as np

from profdb.io import wire
from profdb.io.content import Content
from profdb.model.tables import Ints
from profdb.readers.shared.proto import message_class

_WINDOW_BYTES = 2**21
_EVENTS = 4
_EVENT_TAG, _METADATA_ID_TAG, _OFFSET_TAG = 0x22, 0x08, 0x10


class RawLine(NamedTuple):
    # The XLine without its events.
    header: Any
    # Two rows, the events' starts and ends, for each window of the line.
    spans: list[Ints]


def read_line(content: Content, at: int, end: int) -> RawLine:
    windows = []
    header = bytearray()
    while at < end:
        window_end = min(at + _WINDOW_BYTES, end)
        tags, guessed = _guesses(content, at, window_end)
        # Each run of guesses that follow each other ends at one of these.
        breaks = np.flatnonzero(np.append(guessed[1, :-1] != tags[1:], True))
        spans: list[Ints] = []
        walked: list[tuple[int, int]] = []
        while at < window_end:
            first = int(tags.searchsorted(at))
            if first < len(tags) and tags[first] == at:
                last = breaks[breaks.searchsorted(first)]
                spans += [np.array(walked, np.int64).reshape(-1, 2).T, guessed[:, first : last + 1]]
                walked, at = [], int(guessed[1, last])
                continue
            field = wire.field_at(content, at)
            if (field.number, field.wire_type) == (_EVENTS, wire.DELIMITED):
                walked.append((field.content, min(field.end, end)))
            else:
                header += content[at : field.end]
            at = field.end
        spans.append(np.array(walked, np.int64).reshape(-1, 2).T)
        # A message is smaller than 2 GB.
        windows.append(np.concatenate(spans, axis=1, dtype=np.int32))
    if at > end:
        raise wire.WireError("a field runs past the end of its line")
    return RawLine(message_class("xspace.XLine").FromString(bytes(header)), windows)


def _guesses(content: Content, start: int, end: int) -> tuple[Ints, Ints]:
    """Where an event's tag, a length, a metadata id and an offset follow; and each such event's extent."""
    window = np.zeros(8 + end - start, np.uint8)
    window[8:] = np.frombuffer(content[start:end], np.uint8)
    at = np.flatnonzero(window[8:] == _OFFSET_TAG)
    # Read backwards from each offset's tag: the nearest byte is the word's highest.
    word = np.ndarray((end - start,), "<u8", window, strides=(1,))[at]

    def nearest(nth: int) -> Any:
        return word.view(np.uint8)[7 - nth :: 8].copy()

    id_bytes = 1 + (nearest(1) >> 7) * (1 + (nearest(2) >> 7))
    fits = nearest(0) < 128
    word <<= id_bytes << 3
    last, before = nearest(1), nearest(2)
    is_long = before >> 7
    fits &= (nearest(0) == _METADATA_ID_TAG) & (last < 128)
    fits &= (before == _EVENT_TAG) | (before > 127) & (nearest(3) == _EVENT_TAG)
    found = np.flatnonzero(fits)
    lengths = (last.astype(np.uint16) << 7 * is_long | (before & 127) * is_long)[found]
    starts = at[found] - id_bytes[found] + (start - 1)
    return starts - (2 + is_long[found]), np.stack((starts, starts + lengths))
