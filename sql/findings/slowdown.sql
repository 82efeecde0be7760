-- A recorded job got slower and stayed so. Its ranks wait for each other, so the first stands for all.
-- needs: job_slowdowns
with lasting as (
    select *, after_ps - before_ps as saving_ps
    from job_slowdowns
    where not has_passed
    qualify host is not distinct from min(host) over (partition by run)
),

-- Slowdowns may follow each other, and a window is compared with the first.
compared as (
    select s.run, s.step, w.first_step, w.step_time_ps - f.step_time_ps as longer_ps
    from lasting as s
    join windows as w on w.run = s.run and w.is_later and w.first_step between s.step and s.last_step
    join windows as f on f.run = s.run and not f.is_later
    qualify row_number() over (partition by s.run, s.step order by w.first_step) = 1
),

blamed as (
    select run, step, first_step, longer_ps, source_line, cause, op, net_ps
    from compared
    join window_changes using (run, first_step)
    qualify row_number() over (partition by run, step order by net_ps desc, source_line) = 1
),

judged as (
    select
        *,
        case
            when first_step is null then 'unprofiled'
            when longer_ps < 0.25 * saving_ps then 'unseen'
            when net_ps < 0.25 * longer_ps then 'spread'
            else 'placed'
        end as verdict
    from lasting
    left join blamed using (run, step)
)

select
    run,
    'from step ' || step as name,
    saving_ps,
    after_ps as step_ps,
    if(verdict = 'placed', source_line, null) as source_line,
    concat(
        format('The job got slower at step {}: from {} to {} a step.', step, time_text(before_ps), time_text(after_ps)),
        case verdict
            when 'unprofiled' then ' No window was profiled after that.'
            when 'unseen' then format(' The window from step {} does not show it.', first_step)
            else format(' In the window from step {}, a step takes {} longer than in the first', first_step, time_text(longer_ps))
        end,
        case verdict
            when 'spread' then ', and no line has much of that.'
            when 'placed' then format(
                ', with {} more {}{}.', time_text(net_ps),
                case
                    when cause is null then 'in ' || op
                    when cause = 'python' then 'outside any op'
                    when cause = 'input' then 'waiting for input'
                    else format('idle ({})', cause)
                end,
                coalesce(' at ' || source_line, '')
            )
        end
    ) as evidence,
    case verdict
        when 'placed' then 'See what has grown or changed there by then. `profdb report windows` has the other lines.'
        when 'spread' then 'Look at the machine: its clocks, its cooling, and other jobs on it.'
        else 'Record with --every to profile more of the job.'
    end as advice
from judged
qualify row_number() over (partition by run order by saving_ps desc, step) <= 3
