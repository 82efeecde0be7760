-- How long a step waits for input, one row per run that shows it.
with waits as (
    -- A device's step leaves out the host's fetch before it, so the host's own steps are the fairer measure.
    select run, input_wait_ps, greatest(duration_ps, period_ps, input_wait_ps) as length_ps
    from stored.steps
    where input_wait_ps is not null
    qualify side = arg_max(side, (input_wait_ps, side)) over (partition by run)
)

select
    run,
    avg(input_wait_ps)::bigint as input_wait_ps,
    sum(input_wait_ps) / nullif(sum(length_ps), 0) as input_fraction
from waits
group by run
