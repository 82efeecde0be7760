-- Each step's time, as the mean over devices, and the slowest device's.
-- option limit = 50: Steps for each run.
-- section: run
-- empty: No steps. Mark them with `prof.step()`, `StepTraceAnnotation` or `Trace('train', step_num=n, _r=1)`.
with means as (
    select
        run, step,
        avg(duration_ps)::bigint as duration_ps,
        if(count(*) > 1, max(duration_ps), null) as slowest_ps,
        avg(period_ps)::bigint as period_ps,
        avg(input_wait_ps)::bigint as input_wait_ps,
        avg(communication_ps)::bigint as communication_ps,
        avg(wait_ps)::bigint as wait_ps,
        nullif(count(*), 1) as devices,
        nullif(min(marked_by), 'marker') as inferred_from
    from steps
    group by run, step
)

select *
from means
qualify row_number() over (partition by run order by step) <= {{ limit }}
order by run, step
