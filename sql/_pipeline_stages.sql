-- One row per device that is a stage of a pipeline.
--   pipelines: The groups in which it sends or receives.
with by_step as (
    select
        c.run, c.host, c.device,
        sum(c.duration_ps) / nullif(any_value(b.duration_ps), 0) as exchanging_share,
        (min(c.start_ps) - any_value(b.start_ps)) / nullif(any_value(b.duration_ps), 0) as lead_share,
        bool_or(direction is not null) as is_one_way,
        list(distinct coalesce(group_name, '')) as groups
    from stored.collectives as c
    join _breakdowns as b on b.run = c.run and (b.host, b.device, b.source, b.step) is not distinct from
        (c.host, c.device, c.source, c.step)
    where collective = 'send_recv' and is_counted
    group by c.run, c.host, c.device, c.source, c.step
),
by_device as (
    select
        run, host, device,
        avg(exchanging_share) as exchanging_share,
        median(lead_share) as lead_share,
        bool_or(is_one_way) as is_one_way,
        list_distinct(flatten(list(groups))) as pipelines
    from by_step
    group by run, host, device
)
select run, host, device, pipelines
from by_device
window job as (partition by run)
-- In a ring or an all-to-all, all ranks send and receive at once. In a pipeline, the first stage works while the others wait.
qualify max(exchanging_share) over job >= 0.03
    and (bool_or(is_one_way) over job or max(lead_share) over job > 2 * min(lead_share) over job + 0.003)
