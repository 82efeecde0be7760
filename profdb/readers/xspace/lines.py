"""Finding where each event of a line lies, without a Python object for each.

An event's place follows from the one before it, which numpy cannot do. So every place that looks like
the start of an event is guessed, and a guess counts only once the walk from the line's start reaches it.
"""

from typing import Any, NamedTuple

import numpy as np

from profdb.readers.protos import message_class
from profdb.readers.shared import wire
from profdb.tables import Ints

_WINDOW_BYTES = 2**18
_EVENTS = 4
_EVENT_TAG, _METADATA_ID_TAG, _OFFSET_TAG = 0x22, 0x08, 0x10


class RawLine(NamedTuple):
    # The XLine without its events.
    header: Any
    starts: Ints
    ends: Ints


def read_line(content: bytes, at: int, end: int) -> RawLine:
    spans: list[Ints] = [np.zeros((2, 0), np.int64)]
    header = bytearray()
    while at < end:
        window_end = min(at + _WINDOW_BYTES, end)
        tags, guessed = _guesses(content, at, window_end)
        # Each run of guesses that follow each other ends at one of these.
        breaks = np.flatnonzero(np.append(guessed[1, :-1] != tags[1:], True))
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
    if at > end:
        raise wire.WireError("a field runs past the end of its line")
    return RawLine(message_class("xspace.XLine").FromString(bytes(header)), *np.concatenate(spans, axis=1))


def _guesses(content: bytes, start: int, end: int) -> tuple[Ints, Ints]:
    """Where an event's tag, a length, a metadata id and an offset follow; and each such event's extent."""
    window = np.frombuffer(content[start:end] + bytes(8), np.uint8)
    goes_on, is_offset = window > 127, window == _OFFSET_TAG
    ends_id = ~goes_on[:-1] & is_offset[1:]
    is_id = ends_id[:-2] | goes_on[:-3] & (ends_id[1:-1] | goes_on[1:-2] & ends_id[2:])
    ends_length = ~goes_on[:-5] & (window[1:-4] == _METADATA_ID_TAG) & is_id[2:]
    tags = np.flatnonzero((window[:-7] == _EVENT_TAG) & (ends_length[1:-1] | goes_on[1:-6] & ends_length[2:]))
    low, high = (window.take(tags + n).astype(np.int64) for n in (1, 2))
    is_long = low >> 7
    tags += start
    starts = tags + 2 + is_long
    return tags, np.stack((starts, starts + (low & 127) + (high << 7) * is_long))
