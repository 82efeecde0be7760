-- One row per run with steps: how many ranks it has, and how many of them work on samples of their own.
--   replicas: NULL where ranks share their samples, and neither the capture nor a tag tells how many do.
with exchanges as (
    -- Data parallelism reduces only gradients. A smaller message in the forward pass is a loss or a statistic.
    select
        run,
        bool_or(collective = 'send_recv') as has_sends,
        bool_or(collective <> 'send_recv') as splits_tensors,
        -- No statistic is this large, and embedding tables that are split by rows use a reduce-scatter too.
        if(
            max(size_bytes) filter (collective = 'all_reduce') >= 65536
                and min(group_size) filter (collective <> 'send_recv') = max(group_size) filter (collective <> 'send_recv'),
            max(group_size) filter (collective <> 'send_recv'), null
        ) as seen_tensor_ranks
    from stored.collectives
    where step is not null and coalesce(size_bytes, 1024) >= 1024 and coalesce(group_size, 2) > 1
        and (direction is not null or (is_in_forward and collective in ('all_reduce', 'reduce_scatter', 'send_recv')))
    group by run
),
-- FSDP gathers plain tensors, so a lookup in a DTensor means that the table stays split.
split_tables as (
    select distinct run, true as splits_table from stored.op_shapes where op = 'aten::embedding' and wrapping_calls > 0
)
select
    run,
    devices + coalesce(missing_ranks, 0) as ranks,
    coalesce(has_sends or is_pipeline, false) as passes_samples_on,
    coalesce(tensor_ranks, seen_tensor_ranks, if(splits_tensors or splits_table, null, 1)) as tensor_parallel,
    if(passes_samples_on and coalesce(stages, context_ranks) is null, null, coalesce(stages, 1) * coalesce(context_ranks, 1))
        as other_parallel,
    case
        when data_ranks is not null then data_ranks
        when ranks = 1 then 1
        when tensor_parallel * other_parallel <= ranks then ranks / tensor_parallel / other_parallel
    end as replicas,
    ranks > 1 and (passes_samples_on or coalesce(stages, 1) > 1) as has_stages
from stored.runs
join _divisors using (run, side)
join _job_settings using (run)
left join exchanges using (run)
left join split_tables using (run)
left join (select distinct run, true as is_pipeline from _pipeline_stages) using (run)
