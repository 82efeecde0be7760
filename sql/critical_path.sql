-- One row per op and activity on the critical path of a step. A step's rows add up to its `step_breakdown`.
--   op: On a device, the op of the work; on the host, the outermost op or annotation.
--   duration_ps: The time that it adds to the path.
--   weight: Multiply by this and add up for the mean per step and device. It is zero for a step that is not counted.
select
    t.run, t.host, t.device, t.source, t.step,
    side, activity, op, layer, phase, duration_ps,
    weight
from stored.critical_path as t
join _step_weights as w on w.run = t.run and (w.host, w.device, w.source, w.step) is not distinct from
    (t.host, t.device, t.source, t.step)
