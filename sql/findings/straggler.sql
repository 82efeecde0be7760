-- The other ranks wait in their collectives for one that comes late. They cannot wait for longer than they stand still.
-- needs: collectives
select
    run,
    rank_text(host, device) as name,
    source_line,
    saving_ps,
    format(
        'The others wait for it in their collectives for {} {}{}. It spends {} more than they do {}.',
        time_text(late_ps), per_step,
        if(saving_ps < late_ps, ', and have nothing to compute for ' || time_text(saving_ps) || ' of that', ''),
        time_text(extra_ps), doing
    ) as evidence,
    case
        when extra_ps < saving_ps / 2
            then 'That explains only a part of its delay. Profile more steps, to see whether this rank stays late.'
        when activity = 'compute'
            then 'Even out the ranks'' batches. If they are even, look at this device''s clock and cooling.'
        when activity = 'input' then 'Look at this rank''s share of the data, its storage and its loader''s cores.'
        when coalesce(op, "call", layer, source_line) is not null
            then 'Look there for what this rank alone does, and move it to a background thread or do it less often.'
        else 'Look for logging, checkpoints or evaluation on this rank alone. Annotate them, and this finding names the one.'
    end as advice
from _awaited_ranks
join _run_means using (run)
