-- A request for memory failed. Of several devices, the fullest stands for all.
-- needs: memory_failures
with largest as (
    select run, host, device, source, purpose, sum(held_bytes) as held_bytes
    from failure_holders
    where purpose is not null
    group by run, host, device, source, purpose
    qualify row_number() over (partition by run, host, device, source order by sum(held_bytes) desc, purpose) = 1
)

select
    f.run,
    concat_ws(' ', f.host, f.device) as name,
    if(regexp_matches(place, '^\S+:\d+$'), place, null) as source_line,
    null as saving_ps,
    concat(
        'A request for ', size_text(requested_bytes), ' failed', ' in ' || place, ', with ' || size_text(in_use_bytes) || ' in use', '.',
        ' The ' || purpose || ' held ' || size_text(held_bytes) || '.'
    ) as evidence,
    case
        when is_fragmented or requested_bytes <= cached_bytes + coalesce(device_free_bytes, 0) and graph_pool_bytes > 0
            then message
        when 2 * held_bytes < in_use_bytes or purpose is null
            then 'Try a smaller batch. `profdb report oom` shows what held the memory.'
        when purpose = 'graph pools' then 'Capture fewer or smaller CUDA graphs, or let them share one pool.'
        when purpose in ('activations', 'temporaries') then 'Use a smaller batch, or recompute activations with checkpoints.'
        else 'Shard the model and its optimizer over more devices, as FSDP does.'
    end as advice
from memory_failures as f
left join largest as l on l.run = f.run and (l.host, l.device, l.source) is not distinct from (f.host, f.device, f.source)
qualify row_number() over (partition by f.run order by in_use_bytes desc, f.host, f.device) = 1
