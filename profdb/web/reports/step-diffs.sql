-- How many steps the host is ahead of the device. At zero, the device can wait for it.
-- option steps = 750: Steps for each run.
-- empty: No step diffs. They take a timeline with an accelerator and steps.
select run, stage, step, round(weighted_avg(step_diff, occurrences), 2) as step_diff
from host_op_step_diffs
group by run, stage, step
qualify dense_rank() over (partition by run order by step) <= {{ steps }}
order by run, stage, step
