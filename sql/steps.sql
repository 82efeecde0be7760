-- One row per step on a device, or on the host where the run has no accelerator.
select
    run, host, device, source, side, step, start_ps, duration_ps, period_ps, input_wait_ps, wait_ps,
    communication_ps, marked_by
from stored.steps
qualify side = min(side) over (partition by run)
