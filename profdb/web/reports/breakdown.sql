-- The mean step over all devices, or the whole capture where it has no steps.
with means as (
    select run, avg(columns('^(duration|compute|exposed_communication|copy|idle_.+)_ps$'))
    from step_means
    group by run
)

select
    run,
    replace(replace(part[:-4], 'idle_', 'idle: '), '_', ' ') as part,
    time_ps::bigint as time_ps,
    time_ps / nullif(duration_ps, 0) as step_fraction
from means
unpivot (time_ps for part in (columns(* exclude (run, duration_ps))))
where time_ps > 0
order by run, starts_with(part, 'idle'), time_ps desc, part
