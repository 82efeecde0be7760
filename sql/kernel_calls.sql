-- One row per GPU kernel, grid and block on a device. Every measure is a total of the capture.
--   calls: How many times it was launched or replayed.
--   time_ps: The time of those calls.
select
    run, host, device, kernel,
    arg_max(category, self_time_ps) as category,
    number_type, grid, block, is_replayed,
    sum(occurrences)::bigint as calls,
    sum(self_time_ps)::bigint as time_ps
from stored.op_steps
where kernel is not null
group by run, host, device, kernel, number_type, grid, block, is_replayed
