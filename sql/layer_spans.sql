-- One row per stretch in which a thread or stream works on one layer and phase, within a step.
-- It is not stored with `--no-events`.
--   duration_ps: From the start of its first op to the end of its last, with the gaps between them. A gap of 1 ms ends it.
select
    run, host, device, source, track, step,
    start_ps + coalesce(offset_ps, 0) as start_ps,
    duration_ps, layer, phase
from stored.layer_spans
left join stored.clocks using (run, host, source)
