"""The log of a job's steps."""

import numpy as np
import pyarrow as pa
from pyarrow import csv

from profdb.capture.folder.files import LoggedStep
from profdb.io.source import Source
from profdb.model import limits
from profdb.model.errors import ReadError
from profdb.model.profile import PS_PER_NS, Profile, Richness
from profdb.model.ranks import rank_host, rank_named
from profdb.model.tables import from_columns


def read_step_log(source: Source) -> Profile:
    rank = rank_named(source.name)
    profile = Profile(Richness.LOG, host=None if rank is None else rank_host(rank))
    # The job may be in the middle of writing the last row.
    whole_rows = "".join(block for block in source.line_blocks() if block.endswith("\n"))
    if whole_rows.count("\n") < 2:
        return profile
    step, duration_ns, profiler_on = _columns(whole_rows)
    if (np.diff(step) <= 0).any() or step[0] < 0:
        raise ReadError("is damaged: its steps are not in order.")
    if duration_ns.min() < 0 or duration_ns.max() > limits.SPAN_PS // PS_PER_NS:
        raise ReadError("is damaged: a step's time is negative, or longer than 53 days.")
    columns = {"step": step, "duration_ps": duration_ns * PS_PER_NS, "is_profiled": profiler_on != 0}
    profile.tables["job_steps"] = from_columns(len(step), columns)
    return profile


def _columns(text: str) -> list[np.ndarray]:
    names = LoggedStep._fields
    numbers = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.int64()), include_columns=names, null_values=[]
    )
    try:
        table = csv.read_csv(pa.py_buffer(text.encode()), convert_options=numbers)
    except (pa.ArrowInvalid, pa.ArrowKeyError) as error:
        raise ReadError("is damaged: each row should hold three whole numbers.") from error
    return [table[name].to_numpy() for name in names]
