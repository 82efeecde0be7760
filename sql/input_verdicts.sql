-- One row per run of `input_waits`, with whether its input holds it back. Every report takes its verdict from here.
--   input_fraction: The part of the steps spent waiting for input.
--   starved_fraction: The part of the steps in which that wait leaves a device without work, on the device with most.
--   verdict: `input-bound` from a fifth of the step, `partly input-bound` from a twentieth, else `not input-bound`.
with starved as (
    select run, max(idle_input_ps / nullif(duration_ps, 0)) as starved_fraction
    from step_means
    join runs using (run)
    -- A device's lone step does not hold the wait before it.
    where step_means.side = 'host' or runs.steps > 1
    group by run
)

select
    run, input_fraction, starved_fraction,
    -- A wait costs nothing while the device still has work.
    case
        when coalesce(starved_fraction, input_fraction) >= 0.2 then 'input-bound'
        when coalesce(starved_fraction, input_fraction) >= 0.05 then 'partly input-bound'
        else 'not input-bound'
    end as verdict
from input_waits
left join starved using (run)
