-- One row per op or cause of idle time in a counted step of any window, by layer and line.
with ops as (
    from stored.op_steps
    union all
    from stored.later_op_steps
),

idle as (
    from stored.idle_steps
    union all
    from stored.later_idle_steps
),

costs as (
    select run, host, device, source, side, step, null as cause, op_type as op, layer, phase, source_line,
        self_time_ps as time_ps
    from ops
    -- On a CPU, these are idle time.
    where op is distinct from '(other)' and (side = 'device' or coalesce(phase, '') not in ('input', 'compile'))
    union all
    select run, host, device, source, side, step, cause, op, layer, phase, source_line, idle_ps
    from idle
)

select c.run, is_later, first_step, c.step, cause, op, layer, phase, source_line, time_ps, weight
from costs as c
join _window_steps as w on w.run = c.run and (w.host, w.device, w.source, w.side, w.step) is not distinct from
    (c.host, c.device, c.source, c.side, c.step)
