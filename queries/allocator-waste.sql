-- Bytes that each allocator hands out beyond what was asked for, and the op that loses the most.
-- section: run
-- empty: No allocation has both sizes. Allocation logs, RunMetadata, XSpace and memory snapshots have them.
with by_op as (
    select
        run, host, device, allocator, coalesce(op, source_line) as op,
        count(*) as allocations,
        sum(requested_bytes) as requested_bytes,
        sum(allocated_bytes - requested_bytes) as wasted_bytes
    from allocations
    -- A PyTorch trace has one size for each block, which stands as both.
    anti join (select run, path as source from sources where format = 'kineto') using (run, source)
    -- An allocator that tracks no sizes reports zero.
    where allocated_bytes >= requested_bytes and allocator is not null
    group by all
)

select
    run, host, device, allocator,
    sum(allocations) as allocations,
    sum(requested_bytes) as requested_bytes,
    sum(wasted_bytes) as wasted_bytes,
    sum(wasted_bytes) / nullif(sum(requested_bytes + wasted_bytes), 0) as wasted_fraction,
    first(op order by by_op.wasted_bytes desc, op) filter (by_op.wasted_bytes > 0 and op is not null) as worst_op
from by_op
group by run, host, device, allocator
order by run, wasted_bytes desc, host, device, allocator
