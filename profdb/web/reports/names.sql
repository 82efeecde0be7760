-- The layers, ops, kernels, host calls and lines whose names match, each with its figures in the latest run that has it.
-- option pattern: A regular expression, in which case does not matter.
-- option limit = 100: Rows for each kind.
with costs as materialized (
    select run, op, kernel, layer_name, for_ops, for_layers, self_time_ps, requested_bytes,
        coalesce(self_time_ps, time_share) is not null as is_timed
    from op_costs
    where side = main_side
),

-- Findings also name what the host does around the ops: its calls, annotations and collectives.
calls as (
    select run, op as name, total_time_ps as time_ps from op_metrics join runs using (run)
    where op_metrics.side = 'host' and runs.side = 'device' and op <> '(other)'
    union all select run, op, null from idle_steps
    union all select run, op, null from critical_path where side = 'host'
    union all select run, unnest([op, "call"]), null from host_syncs
    union all select run, 'Optimizer.step#' || value || '.step', null from environment where setting = 'optimizer'
    union all select run, collective, duration_ps from collectives
),

layers as (
    select run, string_split(layer_name, '/') as names, sum(self_time_ps) as time_ps, sum(requested_bytes) as bytes
    from costs
    where for_layers
    group by run, layer_name
),

named as (
    select run, 'layer' as kind, array_to_string(names[:depth], '/') as name, time_ps, bytes, true as is_timed
    from (select *, unnest(range(1, least(len(names), 64) + 1)) as depth from layers)
    union all
    select run, 'op', op, self_time_ps, requested_bytes, is_timed from costs where for_ops
    union all
    select run, 'kernel', kernel, self_time_ps, null, true from costs where kernel is not null
    union all
    select run, 'line', source_line, time_ps, null, true from line_costs where source_line is not null
    union all
    select run, 'call', name, time_ps, null, true from calls
    anti join costs on costs.run = calls.run and costs.op = calls.name
),

by_run as (
    select kind, name, run, sum(time_ps)::bigint as time_ps, sum(bytes)::bigint as requested_bytes,
        bool_or(is_timed) as is_timed
    from named
    where regexp_matches(name, coalesce({{ pattern }}::varchar, ''), 'is')
    group by all
),

latest as (
    select kind, name, time_ps, requested_bytes, is_timed, run as latest_run, count(*) over (partition by kind, name) as runs
    from by_run
    join runs using (run)
    qualify row_number() over (partition by kind, name order by started_at desc, run desc) = 1
)

select *
from latest
qualify row_number() over (partition by kind order by time_ps desc, requested_bytes desc, name) <= {{ limit }}
order by kind, time_ps desc, requested_bytes desc, name
