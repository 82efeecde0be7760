-- One row per run with steps: the length and the input wait of each, as means over its devices.
with by_step as (
    select
        run, side, step,
        avg(period_ps) as period_ps,
        avg(input_wait_ps) as wait_ps
    from stored.steps
    group by all
),

by_side as (
    select
        run, side,
        list(period_ps order by step) filter (period_ps > 0) as periods_ps,
        list(wait_ps order by step) filter (wait_ps is not null) as waits_ps,
        max(wait_ps) as longest_wait_ps
    from by_step
    group by run, side
)

select
    run,
    first(periods_ps order by side) filter (periods_ps is not null) as periods_ps,
    -- A device's step leaves out the host's fetch before it, so the side that waits longer is the fairer one.
    arg_max(waits_ps, longest_wait_ps) as waits_ps
from by_side
group by run
