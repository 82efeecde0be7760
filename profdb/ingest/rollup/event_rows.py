"""The rows of `events`, made one batch at a time."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.nesting import Events
from profdb.ingest.rollup.steps import Steps
from profdb.model.tables import from_columns
from profdb.model.timeline import PackedArgs

_SHARDED_FROM_EVENTS = 200_000


def event_shards(events: Events, steps: Steps, first_id: int) -> list[Iterable[pa.Table]]:
    timeline = events.timeline
    # The extra last slot takes the time of the events whose parent is -1.
    self_ps = np.append(events.duration_ps, 0)
    np.subtract.at(self_ps, events.parent, events.duration_ps)
    names = pa.array([label.name for label in events.labels], pa.string()).dictionary_encode()
    devices = pa.array([track.device for track in timeline.tracks], pa.string()).dictionary_encode()
    tracks = pa.array([track.name for track in timeline.tracks], pa.string()).dictionary_encode()

    def rows(batches: list[tuple[slice, PackedArgs | None]]) -> Iterator[pa.Table]:
        for part, args in batches:
            parent, cause = events.parent[part], events.cause[part]
            columns = {
                "device": devices.take(timeline.track[part]),
                "track": tracks.take(timeline.track[part]),
                "name": names.take(events.label[part]),
                "start_ps": events.start_ps[part],
                "duration_ps": events.duration_ps[part],
                "self_time_ps": np.maximum(self_ps[part], 0),
                "id": np.arange(first_id + part.start, first_id + part.stop),
                "parent_id": pa.array(np.add(parent, first_id, dtype=np.int64), mask=parent < 0),
                "cause_id": pa.array(np.add(cause, first_id, dtype=np.int64), mask=cause < 0),
                "depth": events.depth[part],
                "step": steps.number_of(part),
                "arg_members": args.unpack() if args else None,
            }
            yield from_columns(len(parent), columns)

    batches = list(timeline.batches())
    half = len(batches) // 2 if len(events) >= _SHARDED_FROM_EVENTS else 0
    return [rows(shard) for shard in (batches[:half], batches[half:]) if shard]
