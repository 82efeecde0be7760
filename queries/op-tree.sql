-- The op hierarchy, drawn as a tree.
-- option tree [scope|layer|category|program]: By default `scope` (`layer` for JAX and recorded modules), or `category` where few ops have one.
-- option depth = 3: Levels below the root.
-- option root: The path to start from, such as `model/encoder`.
-- option limit = 6: Children for each node; the others are summed in one row.
-- option side [device|host]: By default the device, where the run has one.
-- section: run
-- needs: layers
-- tree: name
-- hide: depth path
-- empty: No such node. `profdb report op-tree` shows the top of the tree.
with chosen as (
    select
        run, side,
        coalesce(
            {{ tree }},
            case
                when bool_or(starts_with(scope, {{ root }}::varchar)) and not bool_or(
                    coalesce(starts_with(layer, {{ root }}::varchar), false)
                ) then 'scope'
                -- JAX's scopes open with levels that name transforms, and say nothing about the model.
                when weighted_avg((layer is not null and scope like '%jit(%')::int, weight) >= 0.5 then 'layer'
                -- The scope of a recorded module is one name with dots, whose levels only its layer has.
                when bool_or(scope <> layer and scope = replace(layer, '/', '.')) then 'layer'
                when coalesce(weighted_avg((scope is not null)::int, weight), 1) >= 0.5
                    or bool_or(starts_with(scope, {{ root }}::varchar)) then 'scope'
                else 'category'
            end
        ) as tree
    from (select *, coalesce(self_time_ps, time_share, 0) as weight from op_costs)
    where side = coalesce({{ side }}, main_side) and for_layers
    group by run, side
),

nodes as (select * from op_tree join chosen using (run, side, tree)),

below as (
    select
        n.* exclude (depth),
        n.depth - root.depth as depth,
        row_number() over (
            partition by n.run, n.side, n.depth, n.parent_path
            order by n.time_fraction desc, n.requested_bytes desc, n.name
        ) as rank
    from nodes as n
    join nodes as root
        on root.run = n.run and root.side = n.side and root.path = trim(coalesce({{ root }}::varchar, ''), '/')
    where n.names[:root.depth] = root.names and n.depth - root.depth <= {{ depth }}
),

ordered as (
    -- A node's ranks from the root down sort it, and say whether an ancestor was folded away.
    select n.run, n.side, n.names, list(up.rank order by up.depth) as ranks
    from (select run, side, names, unnest(range(len(names) - depth, len(names) + 1)) as level from below) as n
    join below as up on up.run = n.run and up.side = n.side and up.names = n.names[:n.level]
    group by all
)

select
    run,
    if(count(*) > 1, '(' || count(*) || ' more)', min(name)) as name,
    if(count(*) = 1, min(path), null) as path,
    depth,
    sum(total_time_ps) as total_time_ps,
    sum(time_fraction) as time_fraction,
    sum(flops) as flops,
    if(count(*) = 1, min(flops_utilization), null) as flops_utilization,
    if(count(*) = 1, min(bandwidth_utilization), null) as bandwidth_utilization,
    sum(requested_bytes) as requested_bytes
from below
join ordered using (run, side, names)
where coalesce(list_max(ranks[:-2]), 0) <= {{ limit }}
group by run, side, depth, ranks[:-2], least(rank, {{ limit }} + 1)
order by run, side, min(ranks)
