-- One row per step on a device, or on the host where the run has no accelerator.
select
    run, host, device, source, side, step,
    start_ps + coalesce(offset_ps, 0) as start_ps,
    duration_ps, period_ps, input_wait_ps, wait_ps,
    communication_ps, marked_by, kind, requests, tokens, prefill_tokens
from stored.steps
left join stored.clocks using (run, host, source)
qualify side = min(side) over (partition by run)
