-- One row per window of steps that a recording profiled.
--   reason: `start` or `block` for the first. `slowdown`, `every`, `signal` or `file` for a later one.
--   step_time_ps: Its mean step, under the profiler.
with reasons as (
    select run, is_later, first_step, max(last_step) as last_step, min(reason) as reason from stored.windows group by all
)

select
    run, first_step,
    coalesce(any_value(last_step), max(step)) as last_step,
    is_later, reason,
    sum(duration_ps * weight)::bigint as step_time_ps
from _window_steps
join reasons using (run, is_later, first_step)
group by all
