-- One row per time that a rank of a recorded job got over a fifth slower, and stayed so for two seconds or more.
--   step: The first slow step.
--   last_step: The last step before the job got faster or slower again, or ended.
select run, host, step, last_step, before_ps, after_ps, has_passed
from stored.job_slowdowns
