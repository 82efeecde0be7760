-- Collectives run with no compute beside them. The rank that has least of that waits for nobody, so its time is the transfer's.
with exposed as (
    select run, min(exposed_communication_ps) as saving_ps, count(*) as seen from step_means group by run
),

lines as (
    select run, arg_max(source_line, self_time_ps) as source_line
    from stored.op_metrics
    where category = 'communication'
    group by run
),

kinds as (
    select run, first(collective order by time_ps desc, collective) as name, max(ranks) as ranks
    from (select run, collective, sum(duration_ps) as time_ps, max(group_size) as ranks from collectives group by all)
    group by run
)

select
    run,
    coalesce(nullif(kinds.name, 'other'), 'collectives') as name,
    source_line,
    saving_ps,
    concat(
        format('Collectives run with no compute beside them for {} {}', time_text(saving_ps), per_step),
        if(seen > 1, ', even on the device that has least of that.', '.'),
        if(
            seen = 1 or seen < ranks or run in (select run from problems where code = 'missing_ranks'),
            ' Part of it can be a wait for ranks that the run has no profile of.', ''
        )
    ) as evidence,
    case
        when framework = 'jax' then 'Shard so that less is exchanged, or give each device a larger batch.'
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
join runs using (run)
join _jobs using (run)
left join kinds using (run)
left join lines using (run)
-- A capture of collectives alone has nothing that could hide them.
where compute_ps > 0
