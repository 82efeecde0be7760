-- Matrix products, convolutions, attention and elementwise ops by shape, with their rates and what bounds each.
-- option limit = 20: Rows for each run.
-- option category: Only this kind of op, such as `matmul`, `convolution`, `attention` or `elementwise`.
-- section: run
-- wrap: shapes
-- empty: No shapes. Use `record_shapes=True` in PyTorch; XLA's ops have them. Ingest a run of version 0.1 again.
with peaks as (
    select run, max(peak_flops_per_s) as peak_flops_per_s, max(peak_bytes_per_s) as peak_bytes_per_s
    from devices
    join runs using (run)
    where (device = 'CPU') = (side = 'host')
    group by run
),

totals as (
    select
        run, op_type, shapes,
        array_to_string(list_sort(list_distinct(string_split(dtypes, ' '))), ' ') as dtypes,
        sum(calls)::bigint as calls,
        sum(time_ps)::bigint as time_ps,
        sum(flops) as flops,
        sum(coalesce(normalized_flops, flops)) as normalized_flops,
        sum(coalesce(hbm_bytes, bytes_accessed)) as moved_bytes
    from op_shapes
    join runs using (run, side)
    where shapes is not null and coalesce(category = {{ category }}, {{ category }} is null)
        -- The two ends of an asynchronous op state its bytes, but do not hold its time.
        and not regexp_matches(coalesce(op_type, ''), '-(start|done)$')
    group by all
),

at_peak as (
    select
        *,
        normalized_flops * 1e12 / nullif(peak_flops_per_s, 0) as compute_ps,
        moved_bytes * 1e12 / nullif(peak_bytes_per_s, 0) as memory_ps
    from totals
    left join peaks using (run)
    where time_ps > 0 and (flops > 0 or moved_bytes > 0)
)

select
    run, op_type, shapes, dtypes, calls, time_ps,
    nullif(flops, 0) * 1e12 / time_ps as flops_per_s,
    moved_bytes * 1e12 / time_ps as bytes_per_s,
    case
        when compute_ps >= memory_ps then 'compute'
        when memory_ps is not null and (compute_ps is not null or flops is null) then 'memory'
    end as bound_by,
    if(bound_by is null, null, greatest(compute_ps, memory_ps) / time_ps) as roof_fraction
from at_peak
qualify row_number() over (partition by run order by time_ps desc, op_type, shapes, dtypes) <= {{ limit }}
order by run, time_ps desc, op_type, shapes, dtypes
