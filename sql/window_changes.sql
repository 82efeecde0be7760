-- One row per later window of a recording, line of code, and kind of time there, beside the first window.
--   cause: As in `idle_steps`; NULL for the time of the line's ops.
--   op: The op that changed most. Without one, the time is outside any op.
--   first_ps: The time per step and device in the first window.
--   later_ps: The same in the later window.
--   net_ps: The difference.
with means as (
    select run, is_later, first_step, source_line, cause, op, sum(time_ps * weight) as time_ps
    from _step_costs
    where run in (select run from stored.windows where is_later)
    group by all
),

both_windows as (
    select run, first_step, source_line, cause, op, 0 as first_ps, time_ps as later_ps from means where is_later
    union all
    select run, w.first_step, source_line, cause, op, time_ps, 0
    from means
    join (select distinct run, first_step from means where is_later) as w using (run)
    where not is_later
),

by_op as (
    select run, first_step, source_line, cause, op, sum(first_ps) as first_ps, sum(later_ps) as later_ps
    from both_windows
    group by all
)

select
    run, first_step, source_line, cause,
    first(op order by abs(o.later_ps - o.first_ps) desc, op) as op,
    sum(o.first_ps)::bigint as first_ps,
    sum(o.later_ps)::bigint as later_ps,
    sum(o.later_ps - o.first_ps)::bigint as net_ps
from by_op as o
group by run, first_step, source_line, cause
