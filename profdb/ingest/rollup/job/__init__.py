"""What the log of all a job's steps shows: when it got slower, and which steps stall."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.job.slowdowns import find_slowdowns
from profdb.ingest.rollup.job.stalls import find_stalls
from profdb.model.tables import Mask, from_rows, with_columns


def job_tables(log: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    is_counted = _is_counted(log["is_profiled"].to_numpy())
    yield "job_steps", with_columns(log, {"is_counted": is_counted})
    step, duration_ps = (log[name].to_numpy()[is_counted] for name in ("step", "duration_ps"))
    if not len(step):
        return
    slowdowns = find_slowdowns(step, duration_ps)
    yield "job_slowdowns", from_rows(each._asdict() for each in slowdowns)
    stalls = find_stalls(step, duration_ps, [each.step for each in slowdowns])
    yield "job_stalls", from_rows(each._asdict() for each in stalls)


def _is_counted(is_profiled: Mask) -> Mask:
    """What precedes the first window is warm-up. In the step after a window, ranks wait for each other's writing."""
    is_counted: Mask = ~is_profiled & ~np.append(False, is_profiled[:-1])
    is_counted[: is_profiled.argmax()] = False
    return is_counted
