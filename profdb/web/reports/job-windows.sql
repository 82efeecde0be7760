-- The windows of steps that a recording profiled.
select run, first_step, last_step, is_later, reason, step_time_ps
from windows
order by run, first_step
