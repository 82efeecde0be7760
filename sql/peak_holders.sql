-- One row per op that holds memory at an allocator's peak. An allocator's rows add up to its peak.
--   op: The op; `(before the capture)` is memory whose allocation the capture does not show.
--   held_bytes: Memory held at the peak.
--   blocks: The number of allocations.
--   peak_bytes: The allocator's peak.
--   note: What it means if the capture explains under 1% of the peak.
with held as (
    select
        p.run, p.host, p.device, p.allocator, p.peak_bytes, op, layer, phase, source_line, purpose,
        sum(allocated_bytes)::bigint as held_bytes,
        count(allocated_bytes) as blocks
    from memory_peaks as p
    left join stored.allocations as a
        on a.run = p.run and a.source = p.source and a.device = p.device and a.allocator = p.allocator
        and a.host is not distinct from p.host and a.held_at_peak
        and (a.time_ps is not null or coalesce(op, source_line) is not null)
    group by all
),

followed as (
    select distinct run, host, device, allocator, true as has_frees
    from stored.allocations
    where held_at_peak is not null
),

earlier as (
    select
        h.run, h.host, h.device, h.allocator, peak_bytes,
        if(has_frees, '(before the capture)', '(not recorded)') as op,
        (peak_bytes - coalesce(sum(held_bytes), 0))::bigint as held_bytes,
        case
            when coalesce(sum(h.held_bytes), 0) >= 0.01 * peak_bytes then null
            when has_frees then 'Nearly all of the peak is older than the capture. Start it earlier to see who holds it.'
            else 'The profile gives totals and no frees, so it does not show who holds the peak.'
        end as note
    from held as h
    left join followed as f
        on f.run = h.run and f.host is not distinct from h.host and f.device = h.device and f.allocator = h.allocator
    group by h.run, h.host, h.device, h.allocator, peak_bytes, has_frees
)

select run, host, device, allocator, op, layer, phase, source_line, held_bytes, blocks, peak_bytes, note, purpose
from (select * from held union all by name select * from earlier)
where held_bytes > 0
