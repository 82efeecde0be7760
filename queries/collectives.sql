-- Collectives by kind and group, with their sizes and the bandwidth that they reach.
-- section: run
-- empty: No collectives. They show in captures of jobs with several devices.
select
    run, collective, group_name, group_size,
    count(*) as occurrences,
    sum(duration_ps) as time_ps,
    sum(size_bytes) as size_bytes,
    weighted_avg(bytes_per_s, duration_ps) as bytes_per_s,
    weighted_avg(bus_bytes_per_s, duration_ps) as bus_bytes_per_s
from collectives
group by run, collective, group_name, group_size
order by run, time_ps desc, collective, group_name
