-- How many steps each stage of the host is ahead of each device.
-- The last stage of input is `starved` if `report input` calls the run input-bound, or partly so.
-- `launch` is `starved` if the host is ahead in at most half of the steps, and the device idles for over a tenth of its time.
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
        avg((most_diff > 0)::int) as ahead_fraction,
        stage = 'infeed' or (stage = 'input' and not bool_or(stage = 'infeed') over (partition by run)) as is_last_of_input
    from by_step
    group by run, stage, host, device
)

select
    s.* exclude (is_last_of_input),
    case
        when stage = 'outfeed' then 'follows'
        when is_last_of_input and i.verdict <> 'not input-bound' then 'starved'
        when ahead_fraction > 0.5 then 'runs ahead'
        when stage in ('input', 'infeed') and i.verdict = 'not input-bound' then 'keeps up'
        when compute_ps + exposed_communication_ps >= 0.9 * span_ps and stage = 'launch' then 'keeps up'
        else 'starved'
    end as verdict
from by_stage as s
left join utilization as u on u.run = s.run and u.host is not distinct from s.host and u.device = s.device
left join input_verdicts as i on i.run = s.run
order by s.run, list_position(['input', 'infeed', 'launch', 'outfeed'], stage), s.host, length(s.device), s.device
