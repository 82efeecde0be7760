-- One row per stall that comes back in a rank of a recorded job, such as an evaluation or a checkpoint.
--   step: The first counted step that has it.
--   occurrences: How many counted steps have it.
--   extra_ps: What each adds to its step, less the time in which the host only waits for the device to catch up.
--   per_step_ps: The same, spread over all steps.
with queued as (
    -- A host that runs ahead has short steps, and a long one whenever it reads a result.
    select run, compute_ps + copy_ps as device_ps
    from _run_means
    join stored.runs using (run, side)
    where side = 'device' or framework = 'jax'
),

stalls as (
    select
        run, host, step, period_steps, occurrences, usual_ps,
        coalesce(period_steps, counted_steps / occurrences) as steps_apart,
        extra_ps - greatest(device_ps - usual_ps, 0) * steps_apart as own_ps
    from stored.job_stalls
    join job_times using (run)
    left join queued using (run)
    -- The device's time is known only from a few profiled steps, so a small rest proves nothing.
    where own_ps > 0.25 * extra_ps
)

select
    run, host, step, period_steps, occurrences, usual_ps,
    own_ps::bigint as extra_ps,
    (own_ps / steps_apart)::bigint as per_step_ps
from stalls
