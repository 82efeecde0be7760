-- One row per step as the host saw it, also in runs that have an accelerator.
select
    run, host, device, source, step,
    start_ps + coalesce(offset_ps, 0) as start_ps,
    duration_ps, period_ps, input_wait_ps, marked_by
from stored.steps
left join stored.clocks using (run, host, source)
where side = 'host'
