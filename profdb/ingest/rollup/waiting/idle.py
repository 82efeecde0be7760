"""Why a device did nothing: the rows of `idle_gaps`, `idle_steps` and `step_breakdown`."""

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.stretches import Stretches, joined, run_starts
from profdb.ingest.rollup.waiting.device_work import DeviceWork
from profdb.ingest.rollup.waiting.host_activity import Host
from profdb.model.activities import ACTIVITY_NAMES, STALL_PS, Activity
from profdb.model.arrays import Cover, group, sum_by
from profdb.model.tables import Ints, coded, with_columns
from profdb.model.timeline import NONE

_CAUSES = [activity for activity in Activity if activity <= Activity.QUEUED]


class Idle:
    """Some holes in a device's work, in pieces that each have one step, one cause and one thing to blame.

    The first hole lies before all work, and the last one after it.
    """

    def __init__(self, work: DeviceWork, host: Host, holes: slice) -> None:
        self._work = work
        whole, cause = _without_lost_work(work, *_by_cause(work, host, holes))
        is_stall = whole.end_ps - whole.start_ps >= STALL_PS
        whole, origin, line = host.by_line(whole)
        cause, is_stall = cause[origin], is_stall[origin]
        self._blames, blame = host.blame(whole.owner, is_stall, line)
        # Each piece's owner is a position in the device's steps.
        self.pieces, origin = work.step_schedule.cut(whole.start_ps, whole.end_ps)
        self.cause, self._blame, self._is_stall = cause[origin], blame[origin], is_stall[origin]
        self._length_ps = self.pieces.end_ps - self.pieces.start_ps

    def starved(self) -> tuple[Ints, Ints]:
        """The starts and ends of the times in which no work was queued."""
        cover = Cover(*self.pieces.take(self.cause != Activity.QUEUED.value)[:2])
        return cover.starts, cover.ends

    def gap_table(self) -> pa.Table:
        """Neighbours with one cause are one row, which blames what holds most of it."""
        busy, (start, end, step) = self._work.busy, self.pieces
        inner = np.flatnonzero((start >= busy.starts[0]) & (end <= busy.ends[-1]))
        gap = np.searchsorted(busy.starts, start[inner])
        opens = run_starts(gap, step[inner], self.cause[inner])
        row = np.searchsorted(opens, np.arange(len(inner)), side="right") - 1
        share, first = group(row, self._blame[inner])
        by_length = first[np.lexsort((-sum_by(share, self._length_ps[inner], len(first)), row[first]))]
        main = inner[by_length[run_starts(row[by_length])]]
        columns = {
            "start_ps": start[inner[opens]],
            "duration_ps": sum_by(row, self._length_ps[inner], len(opens)),
        }
        return self._rows(main, columns)

    def step_table(self) -> pa.Table:
        stepped = np.flatnonzero(self.pieces.owner >= 0)
        row, first = group(self.pieces.owner[stepped], self.cause[stepped], self._blame[stepped])
        length_ps = self._length_ps[stepped]
        columns = {
            "idle_ps": sum_by(row, length_ps, len(first)),
            "stall_ps": sum_by(row, length_ps * self._is_stall[stepped], len(first)),
        }
        return self._rows(stepped[first], columns)

    def time_by_cause(self) -> dict[str, Ints]:
        """Columns of `step_breakdown`."""
        steps, stepped = len(self._work.steps.owner), self.pieces.owner >= 0
        slot = self.cause[stepped].astype(np.int64) * steps + self.pieces.owner[stepped]
        totals = sum_by(slot, self._length_ps[stepped], len(Activity) * steps).reshape(-1, steps)
        return {f"idle_{ACTIVITY_NAMES[cause]}_ps": totals[cause] for cause in _CAUSES}

    def _rows(self, pieces: Ints, columns: dict[str, Ints]) -> pa.Table:
        step = self._work.step_number(self.pieces.owner[pieces])
        cause = coded(self.cause[pieces], ACTIVITY_NAMES)
        return with_columns(self._blames.take(self._blame[pieces]), {"step": step, "cause": cause, **columns})


def _without_lost_work(work: DeviceWork, pieces: Stretches, cause: Ints) -> tuple[Stretches, Ints]:
    """Nothing is to blame for a pause in which a lost kernel may have run."""
    if not len(work.lost_ps):
        return pieces, cause
    following = np.searchsorted(work.stretches.start_ps, pieces.end_ps)
    is_unknown = work.may_hide_work(following, pieces.end_ps)
    blamed = pieces._replace(owner=np.where(is_unknown, NONE, pieces.owner))
    return blamed, np.where(is_unknown, Activity.UNKNOWN, cause)


def _by_cause(work: DeviceWork, host: Host, holes: slice) -> tuple[Stretches, Ints]:
    """The holes in order, split by what the host did meanwhile."""
    busy, steps = work.busy, work.steps
    start, end = busy.ends[max(holes.start - 1, 0) : holes.stop - 1], busy.starts[holes]
    if not holes.start:
        start = np.append(min(steps.start_ps[0], busy.starts[0]), start)
    if len(end) < len(start):
        end = np.append(end, max(steps.end_ps[-1], busy.ends[-1]))
    following = np.searchsorted(work.stretches.start_ps, end)
    # No work follows the last hole.
    own = np.where(following < len(work.launch), following, NONE)
    launch, launched_ps = (
        np.where(own >= 0, work.launch[own], NONE),
        np.where(own >= 0, work.launched_ps[own], 0),
    )
    # Work that precedes every known launch was launched before the capture began.
    is_older = following < (work.first_launched or 0)
    # A launch that is under way counts as made, unless the call itself stalls.
    is_launched = (host.start_ps(launch) <= start) & (launched_ps - start < STALL_PS)
    is_queued = np.where(launch >= 0, is_launched, is_older)
    handed_ps = np.where(is_queued, start, np.where(launch >= 0, launched_ps, end))
    before = host.during(start, handed_ps, launch)
    cause = host.activity[before.owner]
    if work.side == "device" and work.first_launched is None:
        is_plain = (cause == Activity.INPUT) | (cause == Activity.COMPILE)
        before, cause = before._replace(owner=np.where(is_plain, before.owner, NONE)), cause * is_plain
    # Once the work is handed over, only its own launch can be to blame.
    waits = np.flatnonzero(handed_ps < end)
    if not len(waits):
        return before, cause
    after = Stretches(handed_ps[waits], end[waits], launch[waits])
    of_launch = np.where(host.activity[after.owner] == Activity.SYNC, Activity.SYNC, Activity.HOST)
    pieces = joined([before, after])
    order = np.argsort(pieces.start_ps, kind="stable")
    return pieces.take(order), np.append(cause, np.where(is_queued[waits], Activity.QUEUED, of_launch))[order]
