-- Some steps of a recorded job take far longer than the others. Its ranks wait for each other, so the first stands for all.
-- needs: job_stalls
with stalls as (
    select *
    from job_stalls
    qualify host is not distinct from min(host) over (partition by run)
),

-- A window may hold a step with the stall.
by_line as (
    select
        s.run, s.step, s.period_steps, source_line, c.step as profiled_step,
        sum(time_ps * weight) * any_value(window_steps) as time_ps
    from stalls as s
    join _step_costs as c on c.run = s.run and (c.step - s.step) % period_steps = 0
    join (select run, first_step, count(distinct step) as window_steps from _window_steps group by all) as w
        on w.run = c.run and w.first_step = c.first_step
    where source_line is not null
    group by all
),

blamed as (
    select run, step, period_steps, source_line
    from by_line as b
    join stalls as s using (run, step, period_steps)
    -- No line has that much time in a usual step.
    where time_ps > greatest(extra_ps / 2, 1.5 * usual_ps)
    qualify row_number() over (partition by run, step, period_steps order by time_ps desc, source_line) = 1
)

select
    run,
    coalesce('every ' || period_steps || ' steps', 'long steps') as name,
    per_step_ps as saving_ps,
    unprofiled_step_ps as step_ps,
    source_line,
    format(
        '{} {} longer than the usual {}. That happened {} times, first at step {}, and adds {} to the mean step.',
        coalesce('One step in ' || period_steps || ' takes', 'At no fixed period, a step takes about'),
        time_text(extra_ps), time_text(usual_ps), occurrences, step, time_text(per_step_ps)
    ) as evidence,
    'If this is an evaluation, a checkpoint or logging, run it less often or in the background.' as advice
from stalls
join job_times using (run)
left join blamed using (run, step, period_steps)
