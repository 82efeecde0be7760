-- One row per device in a run that has several: what it spends more time on than the others do, per step.
with compared as (
    select
        run, host, device,
        compute_ps + copy_ps - median(compute_ps + copy_ps) over peers as more_work_ps,
        idle_input_ps - median(idle_input_ps) over peers as more_input_ps,
        idle_ps - idle_input_ps - median(idle_ps - idle_input_ps) over peers as more_host_ps,
        greatest(more_work_ps, more_input_ps, more_host_ps) as extra_ps,
        case extra_ps when more_work_ps then 'compute' when more_input_ps then 'input' else 'host' end as activity,
        count(*) over (partition by run) as devices
    from step_means
    window peers as (partition by run rows between unbounded preceding and unbounded following exclude current row)
    qualify extra_ps > 0
),

-- Weights are for a mean over all devices, so these are each device's share of that mean.
places as (
    select
        run, host, device, if(cause = 'input', 'input', 'host') as activity, op, "call", layer, source_line,
        sum(idle_ps * weight) as share_ps
    from idle_steps
    group by all
    union all by name
    select s.run, s.host, s.device, 'compute' as activity, layer, sum(self_time_ps * weight) as share_ps
    from stored.op_steps as s
    join _step_weights as w on w.run = s.run and (w.host, w.device, w.source, w.step) is not distinct from
        (s.host, s.device, s.source, s.step)
    where layer is not null and category is distinct from 'communication' and s.run in (select run from compared)
    group by all
),

with_totals as (
    select *, sum(share_ps) over (partition by run, activity, op, "call", layer, source_line) as all_ps from places
)

select
    c.run, c.host, c.device, c.activity, extra_ps, op, "call", layer, source_line,
    concat_ws(
        ' ',
        case c.activity when 'compute' then 'computing' when 'input' then 'waiting for input' else 'running host code' end,
        if(coalesce(op, "call") is null, '', 'in ') || place_text(op, "call", layer, source_line)
    ) as doing
from compared as c
-- A place is named only if it holds over half of the extra time.
left join with_totals as p
    on p.run = c.run and (p.host, p.device, p.activity) is not distinct from (c.host, c.device, c.activity)
    and devices * (share_ps - (all_ps - share_ps) / (devices - 1)) > extra_ps / 2
qualify row_number() over (partition by c.run, c.host, c.device order by share_ps desc, op, layer) = 1
