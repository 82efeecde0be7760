-- Who holds memory at the peak of each run's fullest allocator.
-- option by = both [both|layer|op]: What to group by. A memory snapshot has source lines for ops.
-- option allocator: The allocator to look at instead, as `memory_peaks` names it.
-- option limit = 20: Rows for each run.
-- section: run
-- beneath: note
-- empty: No peak is known. Use `profile_memory=True`, an XSpace, or a memory snapshot with its history.
-- empty: Allocation logs have no frees.
with fullest as (
    select run, host, device, allocator, note
    from memory_peaks
    where allocator = coalesce({{ allocator }}::varchar, allocator)
    qualify row_number() over (partition by run order by device = 'CPU', peak_bytes desc, host, device, allocator) = 1
),

holders as (
    select
        h.run, h.allocator,
        if({{ by }} = 'op', null, coalesce(layer, '(' || if(phase in ('optimizer', 'input'), phase, null) || ')'))
            as layer,
        if({{ by }} = 'layer' and blocks > 0, null, coalesce(op, source_line, '(no op)')) as holder,
        sum(held_bytes) as held_bytes,
        sum(held_bytes) / max(peak_bytes) as peak_fraction,
        sum(blocks) as blocks,
        max(peak_bytes) as peak_bytes,
        max(h.note) as holder_note,
        max(f.note) as peak_note
    from peak_holders as h
    join fullest as f
        on f.run = h.run and f.host is not distinct from h.host and f.device = h.device and f.allocator = h.allocator
    group by 1, 2, 3, 4
)

select
    run, layer, holder, held_bytes, peak_fraction, blocks, allocator, peak_bytes,
    if(row_number() over by_size = 1, coalesce(peak_note, holder_note), null) as note
from holders
window by_size as (partition by run order by held_bytes desc, layer, holder)
qualify row_number() over by_size <= {{ limit }}
order by run, held_bytes desc, layer, holder
