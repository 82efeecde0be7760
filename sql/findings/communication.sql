-- Collectives run with no compute beside them. The rank that has least of that waits for nobody, so its time is the transfer's.
-- A pipeline's bubble has a finding of its own.
with exposed as (
    select m.run, min(coalesce(other_communication_ps, exposed_communication_ps)) as saving_ps, count(*) as seen
    from step_means as m
    left join _bubbles as b on b.run = m.run and (b.host, b.device) is not distinct from (m.host, m.device)
    group by m.run
),

lines as (
    select run, arg_max(source_line, self_time_ps) as source_line
    from stored.op_metrics
    where category = 'communication'
    group by run
),

kinds as (
    select run, first(collective order by time_ps desc, collective) as name, max(ranks) as ranks
    from (
        select
            run, collective, max(group_size) as ranks,
            if(collective = 'send_recv' and run in (select run from _bubbles), count(*) * min(duration_ps), sum(duration_ps))
                as time_ps
        from collectives
        group by run, collective
    )
    group by run
)

select
    run,
    coalesce(nullif(kinds.name, 'other'), 'collectives') as name,
    source_line,
    saving_ps,
    seen = 1 or seen < ranks or missing_ranks > 0 as lacks_ranks,
    concat(
        format('Collectives run with no compute beside them for {} {}', time_text(saving_ps), per_step),
        if(seen > 1, ', even on the device that has least of that.', '.'),
        if(lacks_ranks, ' How much of it is transfer is unknown, since it includes any wait for ranks without a profile.', '')
    ) as evidence,
    if(lacks_ranks, 'Profile all ranks to rule out a straggler. If there is none: ', '') || case
        when framework = 'jax' then 'Shard so that less is exchanged, or give each device a larger batch.'
        when name = 'send_recv'
            then 'If these join the stages of a pipeline, use more micro-batches. Otherwise overlap them with compute.'
        when is_training is false
            then 'Split the model over fewer devices, keep them within one node, or use a fused or custom all-reduce.'
        when name = 'all_reduce'
            then 'Reduce less often by accumulating gradients, or send them in 16 bits.'
        when name = 'other' then 'Look these up in `profdb report kernels`, and run compute beside them.'
        when name in ('all_gather', 'reduce_scatter')
            then 'Prefetch the next layer''s parameters, or shard within a node only (hybrid sharding).'
        else 'Start the collective asynchronously, and wait for it only where its result is needed.'
    end as advice
from exposed
join _run_means using (run)
join stored.runs using (run)
join _jobs using (run)
left join kinds using (run)
left join lines using (run)
-- A capture of collectives alone has nothing that could hide them.
where compute_ps > 0
