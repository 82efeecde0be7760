-- One row per recorded run, with the time of its steps while no profiler disturbs them.
--   steps: The number of steps that the job has taken.
--   counted_steps: How many of them `job_steps` counts.
--   unprofiled_step_ps: The mean of those, with their evaluations and checkpoints.
select
    run,
    max(step) + 1 as steps,
    count(distinct step) filter (is_counted) as counted_steps,
    (avg(duration_ps) filter (is_counted))::bigint as unprofiled_step_ps
from stored.job_steps
group by run
