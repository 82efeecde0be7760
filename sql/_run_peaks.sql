-- The highest peak of an accelerator's allocator, else of the host's; one row per run.
select run, coalesce(max(peak_bytes) filter (device <> 'CPU'), max(peak_bytes)) as peak_bytes
from stored.memory_peaks
group by run
