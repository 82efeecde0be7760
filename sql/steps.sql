-- One row per step on a device, or on the host where the run has no accelerator.
-- It has the steps of a recording's later windows too.
select
    run, host, device, source, side, step,
    start_ps + coalesce(offset_ps, 0) as start_ps,
    duration_ps, period_ps, input_wait_ps, wait_ps,
    communication_ps, marked_by, kind, requests, tokens, prefill_tokens, is_later
from (select *, false as is_later from stored.steps union all select *, true from stored.later_steps)
left join stored.clocks using (run, host, source)
qualify side = min(side) over (partition by run)
