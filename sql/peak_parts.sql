-- One row per purpose of the memory at an allocator's peak. An allocator's rows add up to its peak.
--   purpose: As in `allocations`; else `(unknown)`, or `(before the capture)` if its allocation is not shown.
--   held_bytes: Memory held at the peak.
--   peak_bytes: The allocator's peak.
--   is_estimate: True for memory from before the capture, whose size is inferred from that of the gradients.
with named_by_free as (
    -- These are older than the capture, but the way in which they are freed shows what they are.
    select p.run, p.host, p.device, p.allocator, purpose, allocated_bytes
    from memory_peaks as p
    join stored.allocations as a on (a.run, a.host, a.device, a.source, a.allocator)
        is not distinct from (p.run, p.host, p.device, p.source, p.allocator)
    where held_at_peak and purpose is not null and a.time_ps is null and coalesce(op, source_line) is null
),

held as (
    select run, host, device, allocator, part, sum(held_bytes) as held_bytes
    from (
        select run, host, device, allocator, coalesce(purpose, if(blocks is null, op, '(unknown)')) as part, held_bytes
        from peak_holders
        union all
        select run, host, device, allocator, purpose, allocated_bytes from named_by_free
        union all
        select run, host, device, allocator, '(before the capture)', -allocated_bytes from named_by_free
    )
    group by all
),

seen as (
    select
        run, host, device, allocator,
        coalesce(sum(held_bytes) filter (part = '(before the capture)'), 0) as older_bytes,
        bool_or(part = 'weights') as has_weights,
        bool_or(part = 'optimizer state') as has_state
    from held
    group by all
),

adams as (select distinct run from environment where setting = 'optimizer' and value in ('Adam', 'AdamW')),

estimates as (
    -- Each trained weight has a gradient of its size, and Adam keeps two more such tensors.
    select
        p.run, p.host, p.device, p.allocator, peak_bytes,
        -- Far fewer gradients than that mean that most are added to older ones, or that most weights are frozen.
        if(not has_weights and gradient_bytes between older_bytes / 10 and older_bytes, gradient_bytes, 0) as weight_bytes,
        (older_bytes - weight_bytes) / nullif(gradient_bytes, 0) as copies_left,
        if(
            not has_state and weight_bytes > 0 and copies_left >= 2 and (copies_left < 2.1 or p.run in (from adams)),
            2 * gradient_bytes, 0
        ) as state_bytes
    from memory_peaks as p
    join seen as s on s.run = p.run and (s.host, s.device, s.allocator) is not distinct from (p.host, p.device, p.allocator)
),

parts as (
    select
        h.run, h.host, h.device, h.allocator, part as purpose,
        held_bytes - if(part = '(before the capture)', weight_bytes + state_bytes, 0) as held_bytes,
        peak_bytes,
        false as is_estimate
    from held as h
    join estimates as e on e.run = h.run and (e.host, e.device, e.allocator) is not distinct from (h.host, h.device, h.allocator)
    union all
    select run, host, device, allocator, 'weights', weight_bytes, peak_bytes, true from estimates
    union all
    select run, host, device, allocator, 'optimizer state', state_bytes, peak_bytes, true from estimates
)

select run, host, device, allocator, purpose, held_bytes::bigint as held_bytes, peak_bytes, is_estimate
from parts
where held_bytes > 0
