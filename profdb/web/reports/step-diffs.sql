-- How many steps ahead of the device each stage of the host starts its work.
-- option steps = 750: Steps for each run.
select run, stage, step, round(weighted_avg(step_diff, occurrences), 2) as step_diff
from host_op_step_diffs
group by run, stage, step
qualify dense_rank() over (partition by run order by step) <= {{ steps }}
order by run, stage, step
