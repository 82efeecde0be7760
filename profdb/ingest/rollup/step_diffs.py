"""How many steps the host's launches, input and callbacks are ahead of each device."""

import numpy as np
import pyarrow as pa

from profdb.arrays import Codes, group
from profdb.ingest.rollup.nesting import Events
from profdb.ingest.rollup.steps import HOST, Steps
from profdb.tables import Ints, coded, from_columns, rows_where, text_codes


def step_diff_table(events: Events, steps: Steps, step_rows: pa.Table) -> pa.Table:
    if not len(step_rows):
        return pa.table({})
    device_rows = rows_where(step_rows, "side", "device")
    rows = device_rows if len(device_rows) else step_rows
    host_ops, units = _linked_host_ops(events, steps, has_devices=len(device_rows) > 0)
    tables = []
    codes, devices = text_codes(rows["device"])
    for code, device in enumerate(devices):
        own_unit = events.units.index((device, "device")) if len(device_rows) else HOST
        served = host_ops[(units == own_unit) | (units == HOST)]
        if len(served) and (codes == code).any():
            tables.append(_diffs(events, steps, served, device, rows.filter(codes == code)))
    return pa.concat_tables(tables) if tables else pa.table({})


def _linked_host_ops(events: Events, steps: Steps, has_devices: bool) -> tuple[Ints, Ints]:
    """The host ops whose step is known, and the unit that each serves (HOST for all of them)."""
    on_device = np.flatnonzero(events.on_device & (events.cause >= 0) & (steps.index >= 0))
    on_device = on_device[~events.on_device[events.cause[on_device]]]
    on_device = on_device[group(events.cause[on_device], events.unit(on_device))[1]]
    launches = events.cause[on_device].astype(np.int64)

    others = np.flatnonzero(
        events.labelled(lambda label: label.host_action) & ~events.on_device & (steps.index >= 0)
    )
    cause = events.cause[others]
    # Without a link only the time tells the step. That is sound for a fetch inside the host's own step,
    # and says something only where there is a device to be ahead of.
    fetches = events.labelled(lambda label: label.host_action == ("input", "get next batch"))[others]
    known = np.where(fetches, has_devices and HOST in steps.marks, cause >= 0)
    others, cause = others[known], cause[known]
    other_units = np.where((cause >= 0) & events.on_device[cause], events.unit(cause), HOST)
    return np.concatenate((launches, others)), np.concatenate((events.unit(on_device), other_units))


def _diffs(events: Events, steps: Steps, host_ops: Ints, device: str, rows: pa.Table) -> pa.Table:
    numbers = rows["step"].to_numpy()
    ends = np.maximum.accumulate(rows["start_ps"].to_numpy() + rows["duration_ps"].to_numpy())
    # A device is on the first step that it has not finished: when idle, on the one that it waits for.
    current = np.append(numbers, numbers[-1] + 1)[
        np.searchsorted(ends, events.start_ps[host_ops], side="right")
    ]
    diff = steps.number_of(host_ops) - current
    actions: Codes[tuple[str, str]] = Codes()
    labels, label_of_op = np.unique(events.label[host_ops], return_inverse=True)
    action = np.array([actions(_action(events, label)) for label in labels.tolist()])[label_of_op]
    groups, first = group(current, action, diff)
    columns = {
        "device": device,
        "step": current[first],
        "stage": coded(action[first], [stage for stage, _ in actions.items]),
        "action": coded(action[first], [name for _, name in actions.items]),
        "step_diff": diff[first],
        "occurrences": np.bincount(groups),
    }
    return from_columns(len(first), columns)


def _action(events: Events, label: int) -> tuple[str, str]:
    return events.labels[label].host_action or ("launch", "launch")
