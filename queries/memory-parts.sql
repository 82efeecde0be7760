-- The peak of each run's fullest allocator, split into weights, gradients, optimizer state, activations and temporaries.
-- option allocator: The allocator to look at instead, as `memory_peaks` names it.
-- section: run
-- beneath: note
-- empty: No peak is known. Use `profile_memory=True`, a memory snapshot with its history, or an XLA buffer assignment.
with fullest as (
    select run, host, device, allocator, note
    from memory_peaks
    where allocator = coalesce({{ allocator }}::varchar, allocator)
    qualify row_number() over (partition by run order by device = 'CPU', peak_bytes desc, host, device, allocator) = 1
)

select
    p.run, purpose, held_bytes,
    held_bytes / nullif(peak_bytes, 0) as peak_fraction,
    p.allocator, peak_bytes,
    nullif(concat_ws(
        ' ',
        if(is_estimate, 'These are older than the capture, so their size is inferred from that of the gradients.', null),
        if(row_number() over by_size = count(*) over run and not bool_or(purpose = 'weights' and p.allocator = 'cpu') over run, f.note, null)
    ), '') as note
from peak_parts as p
join fullest as f on (f.run, f.host, f.device, f.allocator) is not distinct from (p.run, p.host, p.device, p.allocator)
window run as (partition by p.run), by_size as (run order by held_bytes desc, purpose)
order by p.run, held_bytes desc, purpose
