-- One row per run that shows how long its steps wait for input.
--   input_wait_ps: The mean wait of a step.
--   typical_wait_ps: The same, but rare long waits, such as the first of a capture, are capped.
--   input_fraction: The part of the steps spent waiting for input.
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
    -- Without the first wait of a capture, or another rare one. A wait in every fourth step stays.
    if(count(*) < 5, avg(input_wait_ps), avg(least(input_wait_ps, usual_most_ps))) as typical_wait_ps,
    sum(input_wait_ps) / nullif(sum(length_ps), 0) as input_fraction
from (select *, quantile_disc(input_wait_ps, 0.8) over (partition by run) as usual_most_ps from waits)
group by run
