-- One row per node of a tree, for each side. Paths deeper than 64 levels end there.
--   tree: `scope` (names as written), `layer`, `category` or `program` (program, category, duplicates, op).
--   path: The names from the root down, joined by `/`. Empty for the root.
--   parent_path: The parent's path; NULL for the root.
--   names: The path as a list, for names that hold a `/` themselves.
--   name: The node's own name.
--   depth: 0 for the root.
--   self_time_ps: The time of the ops that sit in this very node.
--   total_time_ps: The time of the node and all beneath it.
--   time_fraction: The node's part of the root's time.
--   requested_bytes: From `allocations` where the run has them, else from `op_metrics`.
--   flops_utilization: Flops against the peak, over the node's time. Not capped at 1.
--   bandwidth_utilization: Main-memory traffic against the peak, over the node's time.
with duplicated as (
    select run, side, program, duplicate_group, duplicate_group || ' and its duplicates' as duplicates
    from op_costs
    where duplicate_group is not null
    group by all
    having min(op) <> max(op)
),

ops as (
    select
        r.* exclude (program, category),
        -- An allocation knows its op, but not the op's category.
        coalesce(r.program, if(weight is null, min(r.program) over same_op, null)) as program,
        coalesce(category, if(weight is null, min(category) over same_op, null), '(unknown)') as category,
        duplicates
    from op_rates as r
    left join duplicated as d on d.run = r.run and d.duplicate_group = r.duplicate_group
        and (d.side, d.program) is not distinct from (r.side, r.program)
    window same_op as (partition by r.run, r.side, op)
),

placed as (
    select
        *,
        unnest([
            {tree: 'scope', counts: for_layers,
             names: string_split(coalesce(scope, ''), '/') || [if(scope = op or scope like '%/(other)', null, op)]},
            {tree: 'layer', counts: for_layers, names: string_split(layer_name, '/')},
            {tree: 'category', counts: for_ops, names: [category, duplicates, op]},
            {tree: 'program', counts: for_ops, names: [program, category, duplicates, op]}
        ], max_depth := 2)
    from ops
),

leaves as (
    select
        run, side, tree,
        list_filter(names, lambda name: name <> '')[:64] as leaf,
        sum(self_time_ps) as time_ps,
        sum(occurrences) as occurrences,
        sum(flops) as flops,
        sum(bytes_accessed) as bytes_accessed,
        sum(requested_bytes) as requested_bytes,
        sum(weight) as weight,
        sum(flops_weight) as flops_weight,
        sum(flops_ideal) as flops_ideal,
        sum(bandwidth_ideal) as bandwidth_ideal
    from placed
    where counts
    group by all
),

ancestors as (select *, unnest(range(len(leaf) + 1)) as depth from leaves),

nodes as (
    select
        run, side, tree, depth,
        leaf[:depth] as names,
        sum(if(depth = len(leaf), time_ps, time_ps * 0))::bigint as self_time_ps,
        sum(time_ps)::bigint as total_time_ps,
        sum(occurrences)::bigint as occurrences,
        sum(flops) as flops,
        sum(bytes_accessed) as bytes_accessed,
        sum(requested_bytes)::bigint as requested_bytes,
        sum(weight) as weight,
        sum(flops_ideal) / nullif(sum(flops_weight), 0) as flops_utilization,
        sum(bandwidth_ideal) / nullif(sum(weight), 0) as bandwidth_utilization
    from ancestors
    group by all
)

select
    run, tree, side,
    coalesce(array_to_string(names, '/'), '') as path,
    if(depth > 0, coalesce(array_to_string(names[:depth - 1], '/'), ''), null) as parent_path,
    names,
    coalesce(names[-1], '(all)') as name,
    depth, self_time_ps, total_time_ps,
    weight / nullif(max(weight) over (partition by run, side, tree), 0) as time_fraction,
    occurrences, flops, bytes_accessed, requested_bytes, flops_utilization, bandwidth_utilization
from nodes
