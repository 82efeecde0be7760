-- The ops that ask for the most memory, summed over the capture.
-- option by = op [op|layer|op_type|source_line|allocator]: What to group by.
-- option limit = 20: Rows for each run.
-- section: run
-- empty: No allocations. Use `profile_memory=True` in PyTorch, or `FULL_TRACE` in TensorFlow 1.
with sums as (
    select
        run,
        coalesce(
            case {{ by }}
                when 'op' then coalesce(op, source_line)
                when 'layer' then layer
                when 'op_type' then op_type
                when 'source_line' then source_line
                else allocator
            end,
            '(unknown)'
        ) as name,
        count(*) as allocations,
        sum(requested_bytes) as requested_bytes,
        sum(allocated_bytes) as allocated_bytes,
        max(requested_bytes) as largest_bytes
    from allocations
    group by 1, 2
)

select
    run, name, requested_bytes,
    requested_bytes / nullif(sum(requested_bytes) over (partition by run), 0) as memory_fraction,
    allocated_bytes, allocations, largest_bytes
from sums
qualify row_number() over (partition by run order by requested_bytes desc, name) <= {{ limit }}
order by run, requested_bytes desc, name
