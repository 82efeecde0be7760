-- One row per kernel, copy or fill whose launch is known; on a TPU, per run of a program.
-- It is not stored with `--no-events`.
--   step: The step that launched it.
--   call: The host's call that launched it.
select
    run, host, device, source, step, track, op, kernel, layer, phase, "call",
    start_ps + coalesce(offset_ps, 0) as start_ps,
    duration_ps, delay_ps
from stored.launches
left join stored.clocks using (run, host, source)
