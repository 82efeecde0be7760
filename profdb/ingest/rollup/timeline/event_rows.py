"""The rows of `events`, made one batch at a time."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.instants import Listed, with_instants
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import Steps
from profdb.io.paging import paged
from profdb.model.arrays import blocks
from profdb.model.tables import CODED_TEXT, MISSING, Ints, from_columns
from profdb.model.threads import cores

# Each shard is a file, written by a thread of its own.
_EVENTS_PER_SHARD = 100_000
_BATCHES_PER_RELEASE = 16


def event_shards(events: Events, steps: Steps, first_id: int) -> list[Iterable[pa.Table]]:
    timeline, length = events.timeline, events.timeline.length_with_instants
    # The extra last slot takes the time of the events whose parent is -1.
    self_ps = np.append(events.duration_ps, 0)
    np.subtract.at(self_ps, events.parent, events.duration_ps)
    self_ps = paged(self_ps)
    names = pa.array([label.name for label in events.labels], CODED_TEXT)
    devices = pa.array([track.device for track in timeline.tracks], CODED_TEXT)
    tracks = pa.array([track.name for track in timeline.tracks], CODED_TEXT)
    step_numbers = np.append(steps.numbers, MISSING)
    if timeline.args:
        parts = [slice(*each) for each in pairwise([0, *accumulate(args.length for args in timeline.args)])]
    else:
        parts = [slice(each.start, min(each.stop, length)) for each in blocks(length, 2)]

    def listed(part: slice) -> Listed:
        own = (timeline.track, events.label, events.start_ps, events.duration_ps, self_ps)
        batch = Listed(
            *(each[part] for each in (*own, events.parent, events.cause, events.depth, steps.index))
        )
        if timeline.waited_ps is None:
            return batch
        waited_ps = timeline.waited_ps[part]
        return batch._replace(start_ps=batch.start_ps - waited_ps, duration_ps=batch.duration_ps + waited_ps)

    def ids(positions: Ints) -> pa.Array:
        places = timeline.instants.place.take(positions) if timeline.instants else positions
        return pa.array(np.add(places, first_id, dtype=np.int64), mask=positions < 0)

    def rows(runs: range) -> Iterator[pa.Table]:
        batches = with_instants(events, steps, listed, {run: parts[run] for run in runs})
        for run, batch in zip(runs, batches, strict=True):
            columns = {
                "device": devices.take(batch.track),
                "track": tracks.take(batch.track),
                "name": names.take(batch.label),
                "start_ps": batch.start_ps,
                "duration_ps": batch.duration_ps,
                "self_time_ps": np.maximum(batch.self_ps, 0),
                "id": np.arange(first_id + parts[run].start, first_id + parts[run].stop),
                "parent_id": ids(batch.parent),
                "cause_id": ids(batch.cause),
                "depth": batch.depth,
                "step": step_numbers.take(batch.step),
                "arg_members": timeline.args[run].unpack() if timeline.args else None,
            }
            yield from_columns(len(batch.track), columns)
            if run % _BATCHES_PER_RELEASE == 0:
                events.release_memory()

    shards = max(min(length // _EVENTS_PER_SHARD, cores(), len(parts)), 1)
    edges = [len(parts) * shard // shards for shard in range(shards + 1)]
    return [rows(range(*each)) for each in pairwise(edges)]
