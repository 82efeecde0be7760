-- One row per counted step of a device in any window, with its weight in the mean of that window.
with later as (
    select run, host, device, source, step, side, duration_ps
    from stored.later_step_breakdown
    where is_whole
    qualify side = min(side) over (partition by run)
),

steps as (
    select run, host, device, source, step, side, duration_ps, false as is_later from _breakdowns where is_counted
    union all
    select *, true from later
),

numbered as (
    -- Ranks take the same windows. A trace that is no recording has no first step.
    select s.*, if(s.is_later, w.first_step, min(w.first_step) over (partition by s.run, s.is_later)) as first_step
    from steps as s
    left join (select run, source, min(first_step) as first_step from stored.windows group by all) as w
        using (run, source)
)

select
    *,
    1 / count(*) over (partition by run, is_later, first_step, host, device)
        / count(distinct (host, device)) over (partition by run, is_later, first_step) as weight
from numbered
