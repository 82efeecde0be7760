-- For each device that ran out of memory: what was asked for and where, what held the memory, and whether
-- fragmentation was to blame.
-- option limit = 5: Holders to list for each device.
-- section: run
-- tree: name
-- hide: depth is_fragmented
-- beneath: note
-- empty: No run shows that it ran out of memory. A memory snapshot that is dumped after the error does,
-- empty: and so does a trace with `profile_memory=True`.
with holders as (
    select
        run, host, device, source,
        coalesce(place_text(op, null, layer, null), source_line, '(no op)') as name,
        purpose,
        sum(held_bytes) as size_bytes
    from failure_holders
    group by run, host, device, source, name, purpose
    qualify row_number() over (partition by run, host, device, source order by size_bytes desc, name, purpose) <= {{ limit }}
),

listed as (
    select
        run, host, device, source, 1 as part, 0 as depth, 'asked for' as name, requested_bytes as size_bytes,
        nullif(concat_ws(' ', 'In ' || place || '.', 'Requests failed ' || nullif(occurrences, 1) || ' times.'), '') as note
    from memory_failures
    union all by name
    select run, host, device, source, 2 as part, 0 as depth, 'in use' as name, in_use_bytes as size_bytes
    from memory_failures
    union all by name
    select *, 2 as part, 1 as depth from holders
    union all by name
    select run, host, device, source, 3 as part, 0 as depth, 'free on the device' as name, device_free_bytes as size_bytes
    from memory_failures
    union all by name
    select
        run, host, device, source, 4 as part, 0 as depth, 'cached' as name, cached_bytes as size_bytes, is_fragmented,
        concat_ws(' ', 'The largest free block had ' || size_text(largest_free_bytes) || '.', message) as note
    from memory_failures
    union all by name
    select run, host, device, source, 4 as part, 1 as depth, 'in graph pools' as name, graph_pool_bytes as size_bytes
    from memory_failures
    where graph_pool_bytes > 0
)

select run, name, depth, size_bytes::bigint as size_bytes, purpose, host, device, is_fragmented, note
from listed
where size_bytes is not null
order by run, host, device, source, part, depth, size_bytes desc, name, purpose
