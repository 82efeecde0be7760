-- `_step_calls` for a whole capture: one row per op and metric that it has.
with measured as (
    select
        run, host, device, side, for_ops, for_layers,
        program is not null as is_instruction,
        op, op_type, category, layer, phase, source_line, kernel,
        occurrences::double as calls,
        flops as cost,
        unnest([
            {metric: 'time', amount: self_time_ps::double},
            {metric: 'share of time', amount: time_share},
            {metric: 'memory', amount: requested_bytes::double},
            {metric: 'flops', amount: flops}
        ], max_depth := 2)
    from op_costs
)

select
    *,
    null::bigint as step, null::varchar as shapes, null::varchar as dtypes, null::varchar as grid,
    null::varchar as number_type, false as is_replayed, false as recomputed
from measured
where amount is not null
