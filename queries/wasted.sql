-- Ops by their wasted time: their self time, multiplied by the part of the device's peak flops that they leave unused.
-- option limit = 20: Rows for each run.
-- section: run
-- empty: No op has flops and a peak. Use `record_shapes=True` in PyTorch, or list the device in `peaks.csv`.
with ops as (
    select
        run, op,
        min(category) as category,
        sum(self_time_ps) as self_time_ps,
        sum(flops_ideal) / nullif(sum(flops_weight), 0) as flops_utilization,
        sum(bandwidth_ideal) / nullif(sum(weight), 0) as bandwidth_utilization,
        sum(weight) / nullif(sum(sum(weight)) over (partition by run), 0) as time_fraction
    from op_rates
    where side = main_side and for_ops
    group by run, program, op
)

select
    run, op,
    (self_time_ps * greatest(1 - flops_utilization, 0))::bigint as wasted_ps,
    time_fraction * greatest(1 - flops_utilization, 0) as wasted_fraction,
    self_time_ps, flops_utilization, bandwidth_utilization, category
from ops
where flops_utilization is not null
qualify row_number() over (partition by run order by wasted_fraction desc, op) <= {{ limit }}
order by run, wasted_fraction desc, op
