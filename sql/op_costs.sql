-- One row per op in a file, with everything that it costs, from whichever table knows it.
-- Filter on `for_ops` or `for_layers` before adding rows up: a TPU's `TfOpStats` file lists the same device time twice,
-- by HLO instruction and by TensorFlow op.
--   op: The op, or the source line of an allocation that has none.
--   requested_bytes: From `allocations` where the run has them, else from `op_metrics`.
with has_allocations as (
    select run, true as has_allocations, bool_and(allocator ~ 'xla( .*)?') as is_only_planned
    from stored.allocations
    group by run
),

has_names as (select distinct run, true as has_names from stored.framework_ops),

timed as (
    select
        * exclude (requested_bytes, has_allocations, is_only_planned, has_names),
        if(has_allocations, null, requested_bytes) as requested_bytes,
        true as for_ops,
        has_names is null or side = 'host' as for_layers
    from stored.op_metrics
    left join has_allocations using (run)
    left join has_names using (run)
),

allocated as (
    select
        a.run, host, device,
        if(r.side = 'host' or device = 'CPU', 'host', 'device') as side,
        op, op_type, scope, layer, phase, source_line,
        sum(requested_bytes)::bigint as requested_bytes,
        true as for_ops,
        true as for_layers
    from stored.allocations as a
    join stored.runs as r using (run)
    join has_allocations using (run)
    -- XLA's buffers lie inside the blocks that a device's own allocator hands out.
    where is_only_planned or not coalesce(allocator ~ 'xla( .*)?', false)
    group by all
),

costs as (
    select * from timed
    union all by name
    select *, false as for_ops, true as for_layers from stored.framework_ops
    union all by name
    select * from allocated
)

select
    run, host, device, costs.side, program,
    coalesce(op, source_line, '(unknown)') as op,
    -- Where a format has no op types, a node's own name is mostly its type's.
    coalesce(op_type, regexp_replace(regexp_extract(costs.op, '([^/]*)(/_\d+)?$', 1), '_\d+$', ''), '(unknown)')
        as op_type,
    kernel, category, duplicate_group, scope, layer, phase, source_line,
    occurrences, total_time_ps, self_time_ps, normalized_time_ps, flops, normalized_flops, bytes_accessed, hbm_bytes,
    requested_bytes, defined_count, time_share, flops_share, bandwidth_share,
    listed_layer(layer, phase) as layer_name,
    coalesce(r.side, costs.side) as main_side,
    for_ops, for_layers
from costs
join stored.runs as r using (run)
