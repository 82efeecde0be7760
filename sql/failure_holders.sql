-- One row per op or line that held memory when a device last ran out of it. A device's rows add up to its memory in use.
--   op: The op; `(before the capture)` is memory whose allocation the capture does not show.
--   held_bytes: Memory held when the request failed.
--   blocks: The number of allocations.
with held as (
    select
        f.run, f.host, f.device, f.source, in_use_bytes, op, layer, source_line, purpose,
        sum(allocated_bytes)::bigint as held_bytes,
        count(allocated_bytes) as blocks
    from memory_failures as f
    left join stored.allocations as a
        on a.run = f.run and (a.host, a.device, a.source) is not distinct from (f.host, f.device, f.source)
        and held_at_failure and (a.time_ps is not null or coalesce(op, source_line) is not null)
    group by all
),

earlier as (
    select
        run, host, device, source, '(before the capture)' as op,
        (in_use_bytes - coalesce(sum(held_bytes), 0))::bigint as held_bytes
    from held
    group by run, host, device, source, in_use_bytes
)

select run, host, device, source, op, layer, source_line, purpose, held_bytes, blocks
from (select * from held union all by name select * from earlier)
where held_bytes > 0
