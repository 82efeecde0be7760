-- Forward and backward time and bytes for each layer, added up over all steps and devices.
-- option depth: Levels of the layer's name. By default, the first that tells the run's layers apart.
-- option limit = 30: Rows for each run.
-- option side [device|host]: By default the device, where the run has one.
-- section: run
-- needs: layers
-- empty: No ops. `profdb record` profiles a script with its layers.
with layers as (
    select
        run, string_split(layer_name, '/') as names, layer, phase,
        sum(self_time_ps) as self_time_ps,
        sum(requested_bytes) as requested_bytes,
        sum(flops) as flops,
        sum(coalesce(self_time_ps, time_share)) as weight
    from op_costs
    where side = coalesce({{ side }}, main_side) and for_layers
    group by run, layer_name, layer, phase
),

prefixes as (
    select run, depth, sum(coalesce(weight, 0)) + sum(coalesce(requested_bytes, 0)) * 1e-9 as size
    from (select *, unnest(range(1, 9)) as depth from layers where layer is not null)
    group by run, depth, names[:depth]
),

depths as (
    select run, coalesce(min(depth) filter (largest_share < 0.7), 2) as telling_depth
    from (select run, depth, max(size) / sum(size) as largest_share from prefixes group by all)
    group by run
),

totals as (
    select
        run,
        array_to_string(names[:coalesce({{ depth }}::int, telling_depth, 1)], '/') as layer,
        sum(self_time_ps) as time_ps,
        sum(weight) as weight,
        sum(self_time_ps) filter (phase = 'forward') as forward_ps,
        sum(self_time_ps) filter (phase = 'backward') as backward_ps,
        sum(requested_bytes) filter (phase = 'forward') as forward_bytes,
        sum(requested_bytes) filter (phase = 'backward') as backward_bytes,
        sum(requested_bytes) as requested_bytes,
        sum(flops) as flops
    from layers
    left join depths using (run)
    group by 1, 2
)

select
    run, layer, time_ps,
    weight / nullif(sum(weight) over (partition by run), 0) as time_fraction,
    forward_ps, backward_ps, requested_bytes, forward_bytes, backward_bytes, flops
from totals
qualify row_number() over (partition by run order by weight desc, requested_bytes desc, layer) <= {{ limit }}
order by run, weight desc, requested_bytes desc, layer
