-- The other ranks wait in their collectives for one that comes late. They cannot wait for longer than they stand still.
with others as (
    select
        *,
        median(exposed_communication_ps) over peers - exposed_communication_ps as saving_ps,
        compute_ps + copy_ps - median(compute_ps + copy_ps) over peers as more_work_ps,
        idle_input_ps - median(idle_input_ps) over peers as more_input_ps,
        idle_ps - idle_input_ps - median(idle_ps - idle_input_ps) over peers as more_host_ps
    from step_means
    window peers as (partition by run rows between unbounded preceding and unbounded following exclude current row)
),

late as (
    select o.*, greatest(more_work_ps, more_input_ps, more_host_ps) as most_ps
    from others as o
    join stragglers as s on (s.run, s.host, s.device) is not distinct from (o.run, o.host, o.device)
    where is_straggler
    qualify row_number() over (partition by o.run order by saving_ps desc, o.host, o.device) = 1
)

select
    run,
    if(starts_with(host, 'rank'), host, concat_ws(' ', host, device)) as name,
    saving_ps,
    format(
        'The others wait {} {} for it in their collectives. It spends {} more than they do {}.',
        time_text(saving_ps), per_step, time_text(most_ps),
        case most_ps when more_work_ps then 'computing' when more_input_ps then 'waiting for input' else 'in host code' end
    ) as evidence,
    case most_ps
        when more_work_ps then 'Even out the ranks'' batches. If they are even, look at this device''s clock and cooling.'
        when more_input_ps then 'Look at this rank''s share of the data, its storage and its loader''s cores.'
        else 'Look for logging, checkpoints or evaluation on this rank alone: `profdb report idle --by device` compares them.'
    end as advice
from late
join _run_means using (run)
where most_ps > 0
