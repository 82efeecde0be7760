-- One row per cause of idle time in a step, and op, layer and line to blame.
-- It is stored even with `--no-events`.
-- Without an accelerator, the CPU is idle while none of its threads is in an op of the model.
--   op: The outermost op or annotation that the host was in; if queued, the one that launched the next work.
--   source_line: The user's line that the host was in. A trace with Python calls gives only its function's first line.
--   weight: Multiply by this and add up for the mean per step and device. It is zero for a step that is not counted.
select
    t.run, t.host, t.device, t.source, t.step,
    cause, op, "call", layer, phase, source_line, idle_ps, stall_ps,
    weight
from stored.idle_steps as t
join _step_weights as w on w.run = t.run and (w.host, w.device, w.source, w.step) is not distinct from
    (t.host, t.device, t.source, t.step)
