"""The rows of `layer_spans`: which layer and phase each track works on, from when to when."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import Steps
from profdb.ingest.rollup.timeline.stretches import run_starts
from profdb.model.activities import STALL_PS
from profdb.model.arrays import group, large_blocks, look_up, members, stable_order
from profdb.model.tables import Ints, text_codes, with_columns

_PLACE = ["layer", "phase"]


def layer_span_tables(events: Events, steps: Steps, names: pa.Table, row: Ints) -> Iterator[pa.Table]:
    """`names` are the rows of `op_metrics`, and `row` has one of them for each of `Events.ops`."""
    layer, phase = (text_codes(names[column])[0] for column in _PLACE)
    place, is_placed = group(layer, phase)[0], (layer >= 0) | (phase >= 0)
    if not is_placed.any():
        return
    for code, its in members(look_up(events.timeline.track, events.ops)):
        track = events.timeline.tracks[code]
        in_order = look_up(its, stable_order(look_up(events.start_ps, look_up(events.ops, its))))
        for part in large_blocks(len(in_order)):
            ops, rows = events.ops[in_order[part]], row[in_order[part]]
            start_ps, end_ps = events.start_ps[ops], events.end_ps(ops)
            is_after_pause = start_ps[1:] - np.maximum.accumulate(end_ps)[:-1] >= STALL_PS
            opens = run_starts(place[rows], steps.index[ops], np.cumsum(np.append(False, is_after_pause)))
            start_ps, end_ps = start_ps[opens], np.maximum.reduceat(end_ps, opens)
            # An op that holds the ops of other layers, as a loop does, gives way to them.
            np.minimum(end_ps[:-1], start_ps[1:], out=end_ps[:-1])
            kept = is_placed[rows[opens]] & (end_ps > start_ps)
            columns = {
                "device": track.device,
                "track": track.name,
                "step": steps.number_of(ops[opens[kept]]),
                "start_ps": start_ps[kept],
                "duration_ps": (end_ps - start_ps)[kept],
            }
            yield with_columns(names.select(_PLACE).take(rows[opens[kept]]), columns)
