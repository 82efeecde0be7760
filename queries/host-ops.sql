-- How many steps each stage of the host is ahead of each device.
-- A stage that feeds the device starves it if it is not ahead in at least half of the steps,
-- unless the device is busy for nine tenths of its time anyway.
-- section: run
-- empty: No host op is linked to a step. That takes steps, and launches on an accelerator or a tf.data prefetch.
with by_step as (
    select
        run, stage, host, device, step,
        min(step_diff) as least_diff,
        max(step_diff) as most_diff,
        weighted_avg(step_diff, occurrences) as mean_diff
    from host_op_step_diffs
    group by all
),

by_stage as (
    select
        run, stage, host, device,
        count(*) as steps,
        min(least_diff) as min_diff,
        round(avg(mean_diff), 2) as mean_diff,
        max(most_diff) as max_diff,
        avg((most_diff > 0)::int) as ahead_fraction
    from by_step
    group by all
)

select
    s.*,
    case
        when stage = 'outfeed' then 'follows'
        when ahead_fraction > 0.5 then 'runs ahead'
        when compute_ps + exposed_communication_ps >= 0.9 * span_ps and stage = 'launch' then 'keeps up'
        else 'starved'
    end as verdict
from by_stage as s
left join utilization as u on u.run = s.run and u.host is not distinct from s.host and u.device = s.device
order by s.run, list_position(['input', 'infeed', 'launch', 'outfeed'], stage), s.host, length(s.device), s.device
