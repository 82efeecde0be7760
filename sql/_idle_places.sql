-- One row per run, cause and place to blame, with the mean idle time per step and device.
select
    run, cause, op, "call", layer, source_line,
    sum(idle_ps * weight) as idle_ps,
    sum(stall_ps * weight) as stall_ps,
    count(distinct step) filter (stall_ps > 0 and weight > 0) as stalled_steps
from idle_steps
group by run, cause, op, "call", layer, source_line
