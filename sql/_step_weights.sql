-- One row per row of `_breakdowns`, with its weight in a mean over the run's counted steps and its devices.
select
    run, host, device, source, step,
    is_counted::int / nullif(count(*) filter (is_counted) over (partition by run, host, device), 0)
        / count(distinct (host, device)) over (partition by run) as weight
from _breakdowns
