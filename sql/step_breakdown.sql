-- One row per step on a device, or on the host where the run has no accelerator.
-- It is stored even with `--no-events`.
-- Compute, exposed communication, copies and idle time add up to the duration, and the causes to the idle time.
--   duration_ps: From the step's start to the next one's; for the last step, to its own end.
--   compute_ps: Time in which at least one op computes.
select
    run, host, device, source, side, step,
    start_ps + coalesce(offset_ps, 0) as start_ps,
    duration_ps, compute_ps, exposed_communication_ps, copy_ps, idle_ps,
    idle_queued_ps, idle_input_ps, idle_sync_ps, idle_compile_ps, idle_memory_ps, idle_communication_ps,
    idle_python_ps, idle_host_ps, idle_unknown_ps, kernels, is_counted
from _breakdowns
left join stored.clocks using (run, host, source)
where step is not null
