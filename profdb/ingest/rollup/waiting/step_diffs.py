"""How many steps the host's launches, input and callbacks are ahead of each device."""

import numpy as np
import pyarrow as pa

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import HOST, Steps
from profdb.model.arrays import Codes, group, nearest_from
from profdb.model.tables import Ints, coded, from_columns, rows_where, text_codes
from profdb.model.timeline import FETCH, PRODUCE


def step_diff_table(events: Events, steps: Steps, step_rows: pa.Table) -> pa.Table:
    if not len(step_rows):
        return pa.table({})
    device_rows = rows_where(step_rows, "side", "device")
    rows = device_rows if len(device_rows) else step_rows
    host_ops, units = _linked_host_ops(events, steps, has_devices=len(device_rows) > 0)
    numbers = _served_steps(events, steps, host_ops, rows_where(step_rows, "side", "host"))
    # Even a starved producer starts on the next element at once. What counts is when that is ready.
    produces = events.labelled(lambda label: label.host_action == PRODUCE)[host_ops]
    times = np.where(produces, events.end_ps(host_ops), events.start_ps[host_ops])
    tables = []
    codes, devices = text_codes(rows["device"])
    for code, device in enumerate(devices):
        own_unit = events.units.index((device, "device")) if len(device_rows) else HOST
        its = (units == own_unit) | (units == HOST)
        if its.any() and (codes == code).any():
            own_rows = rows.filter(codes == code)
            tables.append(_diffs(events, host_ops[its], numbers[its], times[its], device, own_rows))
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
    fetches = events.labelled(lambda label: label.host_action == FETCH)[others]
    known = np.where(fetches, has_devices and HOST in steps.marks, cause >= 0)
    others, cause = others[known], cause[known]
    other_units = np.where((cause >= 0) & events.on_device[cause], events.unit(cause), HOST)
    return np.concatenate((launches, others)), np.concatenate((events.unit(on_device), other_units))


def _served_steps(events: Events, steps: Steps, host_ops: Ints, host_rows: pa.Table) -> Ints:
    numbers = steps.number_of(host_ops)
    if len(host_rows) and steps.marks[HOST].fills_gaps:
        # A fetch between two unmarked steps lies in the first, and gets the batch for the second.
        inputs = np.flatnonzero(
            events.labelled(lambda label: label.host_action in (FETCH, PRODUCE))[host_ops]
        )
        fetch = nearest_from(
            host_ops[inputs], events.up, events.labelled(lambda label: label.host_action == FETCH)
        )
        inputs, fetch = inputs[fetch >= 0], fetch[fetch >= 0]
        numbers[inputs] = np.maximum(numbers[inputs], _step_at(host_rows, events.start_ps[fetch]))
    return numbers


def _step_at(rows: pa.Table, times: Ints) -> Ints:
    """The first step that is not finished: for an idle device, the one that it waits for."""
    numbers: Ints = rows["step"].to_numpy()
    ends = np.maximum.accumulate(rows["start_ps"].to_numpy() + rows["duration_ps"].to_numpy())
    return np.append(numbers, numbers[-1] + 1)[np.searchsorted(ends, times, side="right")]


def _diffs(
    events: Events, host_ops: Ints, served: Ints, times: Ints, device: str, rows: pa.Table
) -> pa.Table:
    current = _step_at(rows, times)
    diff = served - current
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
