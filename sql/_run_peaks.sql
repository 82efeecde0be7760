-- The highest peak of an accelerator's allocator, else of the host's; one row per run.
-- A few bytes on the host say nothing about a run whose work is on an accelerator.
select
    run,
    coalesce(
        max(peak_bytes) filter (device <> 'CPU' and not starts_with(allocator, 'xla memory space')),
        max(peak_bytes) filter (peak_bytes >= 64000 or side is distinct from 'device')
    ) as peak_bytes,
    max(growth_bytes) as growth_bytes
from memory_peaks
join runs using (run)
group by run
