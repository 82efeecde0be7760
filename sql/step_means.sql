-- One row per device of `step_breakdown`, with the means of its counted steps. A capture without steps counts as one.
--   steps: The number of steps in the means; NULL for a capture without steps.
--   duration_ps: The mean step, from start to start. Its mean over the devices is the run's step time.
--   compute_ps: Time in which at least one op computes.
select
    run, host, device, side,
    nullif(count(step), 0) as steps,
    avg(columns('_ps$|^kernels$'))::bigint
from (select * exclude (start_ps) from _breakdowns where is_counted)
group by run, host, device, side
