-- The ops with the most self time, added up over all steps and devices.
-- option limit = 20: Rows for each run.
-- option side [device|host]: By default the device, where the run has one.
-- section: run
-- empty: No op times. For an allocation log, ingest its folder with the `nodetime` files.
with ops as (
    select
        run, op,
        nullif(min(op_type), op) as op_type,
        if(count(distinct layer) > 1, count(distinct layer) || ' layers', min(layer)) as layer,
        sum(occurrences) as occurrences,
        sum(self_time_ps) as self_time_ps,
        sum(weight) / nullif(sum(sum(weight)) over (partition by run), 0) as time_fraction,
        sum(flops) as flops,
        sum(flops_ideal) / nullif(sum(flops_weight), 0) as flops_utilization
    from op_rates
    where side = coalesce({{ side }}, main_side) and for_ops and weight is not null
    group by run, program, op
)

select run, op, self_time_ps, time_fraction, occurrences, op_type, layer, flops, flops_utilization
from ops
qualify row_number() over (partition by run order by time_fraction desc, op) <= {{ limit }}
order by run, time_fraction desc, op
