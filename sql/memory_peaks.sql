-- One row per allocator whose peak is known: the highest of the run's captures.
--   peak_bytes: The most that this allocator held at once. Memory from before the capture counts, unless `note` says otherwise.
--   note: What the peak leaves out, or what one of under 64 kB means.
select
    run, host, device, source, allocator, peak_bytes,
    time_ps + coalesce(offset_ps, 0) as time_ps,
    lifetime_peak_bytes,
    case
        when allocator = 'cpu' and peak_bytes < 64000
            then 'Only small CPU tensors were made during the capture. Older ones do not count.'
        when allocator = 'cpu'
            then 'This peak leaves out memory from before the capture, since PyTorch counts only new CPU tensors.'
        when allocator = 'xla' and peak_bytes >= 64000
            then 'This is what the largest program holds. Arrays that it does not take or return are left out.'
        when peak_bytes < 64000 then 'This allocator was hardly used. The figure is not the memory of the process.'
    end as note,
    growth_bytes, gradient_bytes
from stored.memory_peaks
left join stored.clocks using (run, host, source)
qualify row_number() over (partition by run, host, device, allocator order by peak_bytes desc, source) = 1
