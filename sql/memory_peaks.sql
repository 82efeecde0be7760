-- One row per allocator whose peak is known: the highest of the run's captures.
select
    run, host, device, source, allocator, peak_bytes,
    time_ps + coalesce(offset_ps, 0) as time_ps,
    lifetime_peak_bytes
from stored.memory_peaks
left join stored.clocks using (run, host, source)
qualify row_number() over (partition by run, host, device, allocator order by peak_bytes desc, source) = 1
