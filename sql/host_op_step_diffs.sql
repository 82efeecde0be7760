-- One row per host op, device and step. Ops with the same difference share a row.
--   step: The step that the device is on.
select run, host, device, step, stage, action, step_diff, occurrences
from stored.host_op_step_diffs
