-- One row per run: the means of `step_means` over its devices, and the words in which findings speak of them.
select
    run,
    any_value(side) as side,
    count(*) as devices,
    max(steps) as steps,
    avg(columns('_ps$|^kernels$')),
    if(any_value(side) = 'host', 'CPU', regexp_extract(min(device), '^[^:]*')) as chip,
    if(max(steps) is null, 'in the capture', 'a step') as per_step
from step_means
group by run
