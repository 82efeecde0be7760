-- One row per stretch in which a device's critical path stays on one thread or stream.
-- It is not stored with `--no-events`.
--   device: The device whose path it is.
--   track: A stream of that device, or a thread of its host. NULL where the capture shows no thread.
select
    run, host, device, source, side, track,
    start_ps + coalesce(offset_ps, 0) as start_ps,
    duration_ps
from stored.path_spans
left join stored.clocks using (run, host, source)
