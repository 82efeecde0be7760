-- What a run's totals are divided by to be per step and device; one row per run and side that has steps.
select run, side, count(*) as device_steps, count(distinct (host, device)) as devices
from stored.steps
group by run, side
