-- One row per place at which the host waits for a device, in a step.
-- It is stored even with `--no-events`.
--   op: The outermost op around the wait, such as `aten::item`.
--   source_line: The user's line that the host was in. A trace with Python calls gives only its function's first line.
--   weight: Multiply by this and add up for the mean per step and device. It is zero for a step that is not counted.
select
    t.run, t.host, t.device, t.source, t.step,
    op, "call", layer, phase, source_line, occurrences, blocked_ps, lost_ps,
    weight
from stored.host_syncs as t
join _step_weights as w on w.run = t.run and (w.host, w.device, w.source, w.step) is not distinct from
    (t.host, t.device, t.source, t.step)
