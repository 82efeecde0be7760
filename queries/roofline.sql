-- Each op's flops per byte and per second, and which peak bounds it.
-- option limit = 20: Rows for each run.
-- section: run
-- hide: peak_flops_per_s peak_bytes_per_s
-- empty: No op has flops. Use `record_shapes=True` in PyTorch; in TensorFlow and JAX, XLA's ops have them.
with ops as (
    select
        run, op,
        sum(self_time_ps) as self_time_ps,
        sum(coalesce(normalized_flops, flops)) as flops,
        sum(main_memory_bytes) as moved_bytes,
        max(peak_flops_per_s) as peak_flops_per_s,
        max(peak_bytes_per_s) as peak_bytes_per_s
    from op_rates
    where side = main_side and for_ops
    group by run, program, op
)

select
    run, op, self_time_ps,
    flops * 1e12 / self_time_ps as flops_per_s,
    flops / nullif(moved_bytes, 0) as flops_per_byte,
    case
        when flops_per_byte * peak_bytes_per_s < peak_flops_per_s then 'memory'
        when moved_bytes is not null and peak_bytes_per_s > 0 and peak_flops_per_s > 0 then 'compute'
    end as bound_by,
    flops_per_s / nullif(if(bound_by = 'memory', flops_per_byte * peak_bytes_per_s, peak_flops_per_s), 0)
        as roof_fraction,
    peak_flops_per_s, peak_bytes_per_s
from ops
where flops > 0 and self_time_ps > 0
qualify row_number() over (partition by run order by self_time_ps desc, op) <= {{ limit }}
order by run, self_time_ps desc, op
