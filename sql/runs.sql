-- One row per run.
--   started_at: The profile's own clock, else its file's, unless a date was set. In UTC.
--   ingested_at: When the run was last read, in UTC.
--   framework: `tensorflow`, `jax` or `pytorch`.
--   side: Where the run's op times are: `device` if it has an accelerator's, else `host`.
--   steps: The number of distinct steps.
--   step_time_ps: The mean time from one step's start to the next, over the steps that `step_breakdown` counts.
--   errors: The number of `error` rows in `problems`.
--   tags: A map, as in `tags['lr']`.
--   paths: What was ingested.
select run, started_at, ingested_at, framework, device_type, side, steps, step_time_ps, errors, tags, paths
from stored.runs
