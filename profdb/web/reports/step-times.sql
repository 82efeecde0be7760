-- Each step from its start to the next one's, as the mean over devices.
-- option limit = 1500: Steps for each run.
with broken_down as (
    select
        run, step,
        avg(duration_ps)::bigint as duration_ps,
        avg(compute_ps)::bigint as compute_ps,
        avg(exposed_communication_ps)::bigint as exposed_communication_ps,
        avg(copy_ps)::bigint as copy_ps,
        avg(idle_input_ps)::bigint as input_wait_ps,
        avg(idle_ps - idle_input_ps)::bigint as other_idle_ps,
        if(count(*) > 1, max(duration_ps), null) as slowest_ps,
        bool_or(is_counted) as is_counted
    from step_breakdown
    group by run, step
),

-- Summaries have no timeline to break down.
stated as (
    select
        run, step,
        avg(coalesce(period_ps, duration_ps))::bigint as duration_ps,
        if(count(*) > 1, max(coalesce(period_ps, duration_ps)), null) as slowest_ps,
        true as is_counted
    from steps
    anti join broken_down using (run)
    group by run, step
),

kinds as (select run, step, min(kind) as kind from steps group by run, step)

select *
from (from broken_down union all by name from stated)
left join kinds using (run, step)
qualify row_number() over (partition by run order by step) <= {{ limit }}
order by run, step
