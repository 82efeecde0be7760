"""Durations that cannot be true are reported, and cut so that they do not swamp the totals."""

import numpy as np

from profdb.io.source import Source
from profdb.model.arrays import members
from profdb.model.tables import Ints
from profdb.model.text import count
from profdb.model.timeline import Timeline, TrackKind

# Neighbours on a stream can overlap (dependent launches, clock jitter), but not this many.
_OUTLASTED_SUCCESSORS = 4
_HOUR_PS = 3600 * 10**12


def mend_durations(timeline: Timeline, source: Source) -> None:
    start, duration = timeline.start_ps, timeline.duration_ps

    def cut(events: Ints, durations: Ints | int, fault: str, remedy: str) -> None:
        if len(events):
            name = timeline.labels[timeline.label[events[0]]].name[:80]
            source.report(
                "warning",
                "implausible_duration",
                f"has {count(len(events), 'event')} {fault} (the first is {name}, "
                f"{duration[events[0]] / 1e9:,.3f} ms). {remedy}",
            )
            duration[events] = durations

    cut(np.flatnonzero(duration < 0), 0, "with a negative duration", "Each counts as zero.")
    last_start = int(start.max())
    span = last_start - int(start.min())
    endless = np.flatnonzero(duration > min(max(100 * span, _HOUR_PS), 2**61))
    cut(endless, last_start - start[endless], "that far outlast the capture", "Each now ends with it.")
    if (outlasting := _outlasting_kernels(timeline)) is not None:
        cut(*outlasting, "that outlast later ones on the same stream", "Each now ends where the next starts.")


def _outlasting_kernels(timeline: Timeline) -> tuple[Ints, Ints] | None:
    serial = np.array([track.kind == TrackKind.SERIAL for track in timeline.tracks])
    if not serial.any():
        return None
    on_streams = np.flatnonzero(serial[timeline.track])
    found, gaps = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for _, positions in members(timeline.track[on_streams]):
        events = on_streams[positions]
        events = events[np.argsort(timeline.start_ps[events], kind="stable")]
        start = timeline.start_ps[events]
        end = start + timeline.duration_ps[events]
        wild = np.flatnonzero(end[:-_OUTLASTED_SUCCESSORS] > end[_OUTLASTED_SUCCESSORS:])
        if timeline.cause is not None:
            # The branches of one CUDA graph run side by side, and can be listed on one stream.
            launch = timeline.cause[events]
            wild = wild[(launch[wild] < 0) | (launch[wild] != launch[wild + _OUTLASTED_SUCCESSORS])]
        found.append(events[wild])
        gaps.append(start[wild + 1] - start[wild])
    return np.concatenate(found), np.concatenate(gaps)
