"""The rows of `line_steps`: how long the host spends in each line of code, whether or not a device waits for it."""

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.attribution import Attribution
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import HOST, Steps
from profdb.model.arrays import Cover, group, sum_by, where
from profdb.model.tables import coded, from_columns
from profdb.model.timeline import Role


def line_table(events: Events, places: Attribution, steps: Steps) -> pa.Table:
    if places.lines is None or HOST not in steps.marks:
        return pa.table({})
    marks = steps.marks[HOST]
    pieces, step = places.lines.schedule.cut(marks.start_ps, marks.end_ps)
    length_ps = pieces.end_ps - pieces.start_ps
    calls = where(events.with_role(Role.OP, Role.RUNTIME, Role.PROGRAM) & ~events.on_device)
    in_calls_ps = np.zeros_like(length_ps)
    if len(calls):
        in_calls_ps = Cover(events.start_ps[calls], events.end_ps(calls)).within(*pieces[:2])
    row, first = group(step, pieces.owner)
    columns = {
        "step": marks.number[step[first]],
        "source_line": coded(pieces.owner[first], places.lines.names),
        "host_ps": sum_by(row, length_ps, len(first)),
        "outside_ops_ps": sum_by(row, length_ps - in_calls_ps, len(first)),
    }
    return from_columns(len(first), columns)
