"""With programmatic dependent launch, a kernel starts early and waits for the one before it on its stream."""

import numpy as np

from profdb.io.paging import paged
from profdb.io.source import Source
from profdb.model.arrays import is_among, members, where
from profdb.model.timeline import Timeline, TrackKind
from profdb.model.units import percent_text

# Less overlap than this part of the kernels' time is the jitter of their clock, and not worth a word.
_NOTABLE_OVERLAP = 0.01


def count_overlap_once(timeline: Timeline, source: Source) -> None:
    """Such a kernel is made to start when its wait ends. Its total time and its row of `events` keep the wait."""
    is_serial = np.array([track.kind == TrackKind.SERIAL for track in timeline.tracks])
    if not is_serial.any():
        return
    on_streams = where(is_serial[timeline.track])
    all_ps, waited_ps = int(timeline.duration_ps[on_streams].sum()), np.zeros(len(timeline), np.int64)
    for _, positions in members(timeline.track[on_streams]):
        kernels = on_streams[positions]
        kernels = kernels[np.argsort(timeline.start_ps[kernels], kind="stable")]
        end_ps = timeline.start_ps[kernels] + timeline.duration_ps[kernels]
        kernels, end_ps, free_ps = kernels[1:], end_ps[1:], np.maximum.accumulate(end_ps)[:-1]
        wait_ps = free_ps - timeline.start_ps[kernels]
        waits = (wait_ps > 0) & (end_ps > free_ps)
        if timeline.cause is not None:
            # A kernel that ends inside another did not wait for it, so their graph has branches that run side by side.
            launch = timeline.cause[kernels]
            waits &= ~is_among(launch, launch[(wait_ps > 0) & (end_ps < free_ps) & (launch >= 0)])
        waited_ps[kernels[waits]] = wait_ps[waits]
    if not (waiting_ps := int(waited_ps.sum())):
        return
    timeline.start_ps += waited_ps
    timeline.duration_ps -= waited_ps
    timeline.waited_ps = paged(waited_ps)
    if waiting_ps > _NOTABLE_OVERLAP * all_ps:
        message = (
            f"has kernels that start before the one ahead of them on their stream has ended, for "
            f"{percent_text(waiting_ps / all_ps)} of all kernels' time. That wait counts for the earlier kernel only."
        )
        source.report("info", "early_starts", message)
