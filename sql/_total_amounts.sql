-- One row per op and metric that it has, as `_step_amounts` is for steps.
with measured as (
    select
        run, host, device, side,
        regexp_replace(program, '\(-?\d+\)$', '') as program,
        op, op_type, kernel, category, layer, phase, occurrences, flops, for_ops, for_layers,
        unnest([
            {metric: 'time', amount: self_time_ps::double},
            {metric: 'share of time', amount: time_share},
            {metric: 'memory', amount: requested_bytes::double},
            {metric: 'flops', amount: flops}
        ], max_depth := 2)
    from op_costs
)

select *, hash(program, op, op_type, kernel, category, layer, phase) as item
from measured
where amount is not null
