-- One row per stretch in which an accelerator does nothing on any stream, between its first and last work.
-- A stretch is split where its cause or its step changes.
-- It is not stored with `--no-events`.
--   step: The step of `step_breakdown` in which it lies.
--   op: The outermost op or annotation that the host was in for most of it; if queued, the one that launched the next work.
--   source_line: The user's line that the host was in. A trace with Python calls gives only its function's first line.
select
    run, host, device, source, step,
    start_ps + coalesce(offset_ps, 0) as start_ps,
    duration_ps, cause, op, "call", layer, phase, source_line
from stored.idle_gaps
left join stored.clocks using (run, host, source)
