-- Every step of the recorded job, as the mean over its ranks, but for warm-up and what the profiler disturbed.
-- option stretches = 750: A longer job is cut into so many, and each keeps its mean and its longest step.
with by_step as (
    select run, step, avg(duration_ps) filter (is_counted) as duration_ps
    from job_steps
    group by run, step
),

in_stretches as (
    select *, step // (max(step) over (partition by run) // {{ stretches }} + 1) as stretch from by_step
)

select
    run,
    min(step) as step,
    max(step) as last_step,
    avg(duration_ps)::bigint as mean_ps,
    if(count(*) > 1, max(duration_ps), null)::bigint as longest_ps
from in_stretches
group by run, stretch
order by run, step
