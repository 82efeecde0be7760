-- `_step_calls` for runs that version 0.1 read. Their shapes are not kept by step, so each step gets an equal share of them.
-- A GPU's shapes are kept by op and its steps by kernel, so these stay without shapes.
with forms as (
    select
        run, side, op, layer, phase,
        coalesce(shape_pattern, shapes) as shapes,
        dtypes, recomputed,
        coalesce(sum(flops), sum(bytes_accessed)) / sum(calls) as call_cost,
        sum(calls) / sum(sum(calls)) over place as share_of_calls,
        sum(time_ps) / nullif(sum(sum(time_ps)) over place, 0) as share_of_time
    from stored.op_shapes
    where steps > 0 and kernel is null
    group by run, side, op, layer, phase, coalesce(shape_pattern, shapes), dtypes, recomputed
    window place as (partition by run, side, op, layer, phase)
)

select
    c.* replace (
        f.shapes as shapes,
        f.dtypes as dtypes,
        f.recomputed as recomputed,
        amount * coalesce(share_of_time, share_of_calls, 1) as amount,
        calls * coalesce(share_of_calls, 1) as calls,
        coalesce(calls * share_of_calls * call_cost, cost) as cost
    )
from _step_calls as c
left join forms as f on (c.run, c.side, c.op) = (f.run, f.side, f.op) and (c.layer, c.phase) is not distinct from (f.layer, f.phase)
