"""The rows of `fusible_runs`: small kernels in a row, which one kernel could replace."""

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.ops.op_rows import op_names
from profdb.ingest.rollup.timeline.attribution import Attribution
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import Steps
from profdb.model.arrays import group, large_blocks, sum_by, where
from profdb.model.kernel_families import is_generated
from profdb.model.tables import Ints, coded, text_codes, with_columns
from profdb.model.timeline import Label, Role

# They read and write memory and compute little, so what one writes the next could keep in registers.
_FUSIBLE = ("elementwise", "data movement", "reduction", "normalization")
# Two kernels are often as far as a compiler gets too.
LEAST_KERNELS = 3


def fusible_run_table(events: Events, places: Attribution, steps: Steps) -> pa.Table:
    at = where(events.with_role(Role.KERNEL)[events.ops])
    kernels = events.ops[at]
    order = np.lexsort((events.start_ps[kernels], events.timeline.track[kernels]))
    size = np.array([*(dict(label.costs).get("bytes_accessed", 0) for label in events.labels), 0], np.float64)
    tables = [
        _runs(events, places, steps, kernels[order[part]], size[places.costs[at[order[part]]]])
        for part in large_blocks(len(order))
        if len(order)
    ]
    return pa.concat_tables(found) if (found := list(filter(len, tables))) else pa.table({})


def _runs(
    events: Events, places: Attribution, steps: Steps, kernels: Ints, size_bytes: np.ndarray
) -> pa.Table:
    names, name = op_names(events, places, kernels, ("category", "op_type"))
    is_light = np.array([category in _FUSIBLE for category in names["category"].to_pylist()])
    # The optimizer's kernels have a finding of their own.
    is_light &= np.array([phase != "optimizer" for phase in names["phase"].to_pylist()])
    is_fusible = is_light[name] & ~np.array(list(map(_is_compiled, events.labels)))[events.label[kernels]]
    stream_step = group(events.timeline.track[kernels], steps.index[kernels])[0]
    run = np.cumsum(np.append(True, (np.diff(stream_step) != 0) | ~is_fusible[1:] | ~is_fusible[:-1])) - 1
    lengths = np.bincount(run)
    is_long = lengths >= LEAST_KERNELS
    if not is_long.any():
        return pa.table({})
    starts, time_ps = np.cumsum(lengths) - lengths, events.duration_ps[kernels]
    by_length = np.argsort(-time_ps, kind="stable")
    longest = by_length[group(run[by_length])[1]]
    longest = longest[np.argsort(run[longest])][is_long]
    # The fused kernel still has the traffic of the largest one.
    amounts = {
        "kernels": lengths[is_long],
        "self_time_ps": np.add.reduceat(time_ps, starts)[is_long],
        "bytes_accessed": np.add.reduceat(size_bytes, starts)[is_long],
    }
    amounts["saving_ps"] = amounts["self_time_ps"] - time_ps[longest]
    amounts["saved_bytes"] = amounts["bytes_accessed"] - np.maximum.reduceat(size_bytes, starts)[is_long]
    row, first = group(stream_step[longest], name[longest])
    main, track = kernels[longest[first]], events.timeline.track
    op_types = text_codes(names["op_type"])
    columns = {
        "device": coded(track[main], [each.device for each in events.timeline.tracks]),
        "step": steps.number_of(main),
        "op": coded(op_types[0][name[longest[first]]], op_types[1]),
        "occurrences": np.bincount(row),
        **{
            key: sum_by(row, each, len(first))
            for key, each in amounts.items()
            if not key.startswith(("bytes", "saved"))
        },
        **{
            key: np.bincount(row, amounts[key])
            for key in ("bytes_accessed", "saved_bytes")
            if size_bytes.any()
        },
    }
    return with_columns(names.select(["layer", "phase", "source_line"]).take(name[longest[first]]), columns)


def _is_compiled(label: Label) -> bool:
    return label.role == Role.KERNEL and (label.program is not None or is_generated(label.name))
