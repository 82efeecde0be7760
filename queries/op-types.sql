-- Time and memory by op type, as in tfprof's op view. A cumulative fraction holds its row and all later ones.
-- option limit = 20: Rows for each run.
-- option by = time [time|memory]: What to sort by.
-- option side [device|host]: By default both.
-- section: run
-- empty: No ops. This run has only steps, settings or a topology.
with types as (
    select
        run, op_type,
        sum(self_time_ps) as time_ps,
        sum(coalesce(self_time_ps, time_share)) as weight,
        sum(self_time_ps) filter (side = 'device') as device_time_ps,
        sum(self_time_ps) filter (side = 'host') as host_time_ps,
        sum(requested_bytes) as requested_bytes,
        -- An op that runs on a device is also dispatched on the host.
        greatest(sum(occurrences) filter (side = 'device'), sum(occurrences) filter (side = 'host')) as occurrences,
        sum(defined_count) as defined_count
    from op_costs
    where for_layers and side = coalesce({{ side }}, side)
    group by all
),

ranked as (
    select
        *,
        row_number() over (
            partition by run
            order by {% if by == 'time' %} weight desc, {% endif %} requested_bytes desc, op_type
        ) as rank
    from types
)

select
    run, op_type, time_ps,
    weight / nullif(sum(weight) over whole, 0) as time_fraction,
    sum(weight) over later / nullif(sum(weight) over whole, 0) as cumulative_time_fraction,
    device_time_ps, host_time_ps, requested_bytes,
    requested_bytes / nullif(sum(requested_bytes) over whole, 0) as memory_fraction,
    sum(requested_bytes) over later / nullif(sum(requested_bytes) over whole, 0) as cumulative_memory_fraction,
    occurrences, defined_count
from ranked
window whole as (partition by run), later as (partition by run order by rank desc)
qualify rank <= {{ limit }}
order by run, rank
