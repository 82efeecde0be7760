-- Nearly every step ends with more memory in use than the one before.
-- needs: memory_peaks
with growing as (
    select run, host, device, source, allocator, growth_bytes
    from memory_peaks
    -- Keeping a number for each step is no leak.
    where growth_bytes >= greatest(64000, 0.001 * peak_bytes)
    qualify row_number() over (partition by run order by device = 'CPU', growth_bytes desc, host, device) = 1
),

keepers as (
    select g.run, op, layer, source_line
    from growing as g
    join stored.allocations as a on (a.run, a.host, a.device, a.source, a.allocator)
        is not distinct from (g.run, g.host, g.device, g.source, g.allocator)
    where freed_ps is null
    group by g.run, op, layer, source_line
    having count(distinct step) > 2
    qualify row_number() over (partition by g.run order by sum(allocated_bytes) desc, op, layer) = 1
)

select
    run,
    coalesce(op, allocator) as name,
    source_line,
    null as saving_ps,
    concat(
        format('The memory in use on {} grows by {} a step.', device, size_text(growth_bytes)),
        ' What is allocated by ' || place_text(op, null, layer, source_line) || ' is never freed.'
    ) as evidence,
    'Look for a list or a running total that keeps tensors, and keep only their detached numbers.' as advice
from growing
left join keepers using (run)
