-- One row per step of a recorded job and rank, profiled or not. Step 0 has no known start, and so no row.
--   duration_ps: The host's time from the end of the step before. Nothing waits for a GPU to measure it.
--   is_counted: False for the warm-up, for a step under the profiler, and for the one after that.
select run, host, step, duration_ps, is_profiled, is_counted
from stored.job_steps
