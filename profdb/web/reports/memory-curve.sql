-- The memory in use in each run's fullest allocator.
-- option stretches = 750: The capture is cut into so many, and each keeps its highest and lowest point.
with fullest as (
    select run, host, source, device, allocator from memory_peaks
    qualify row_number() over (partition by run order by device = 'CPU', peak_bytes desc, host, device, allocator) = 1
),

own as (
    select *, (time_ps / (max(time_ps) over (partition by run) + 1) * {{ stretches }})::int as stretch
    from memory_usage as u
    join fullest as f using (run, source, device, allocator)
    where u.host is not distinct from f.host
),

-- The earliest wins a tie.
extremes as (
    select run, unnest([
        {time_ps: arg_max(time_ps, (in_use_bytes, -time_ps)), in_use_bytes: max(in_use_bytes)},
        {time_ps: arg_min(time_ps, (in_use_bytes, time_ps)), in_use_bytes: min(in_use_bytes)}
    ], max_depth := 2)
    from own
    group by run, stretch
)

select distinct * from extremes order by run, time_ps, in_use_bytes
