-- An accelerator finishes its work faster than the host hands it more. Long stretches are stalls instead.
-- needs: device_time
with short_gaps as (
    select run, sum(idle_ps - stall_ps) as saving_ps, sum(idle_ps - stall_ps) filter (cause = 'queued') as queued_ps
    from _idle_places
    where cause in ('host', 'python', 'queued')
    group by run
),

by_part as (
    select run, coalesce(layer, 'the ' || nullif(phase, 'forward') || ' phase') as part,
        sum((idle_ps - stall_ps) * weight) as idle_ps
    from idle_steps
    where cause in ('host', 'python', 'queued')
    group by all
),

worst as (select run, arg_max(part, idle_ps) as part, max(idle_ps) as part_ps from by_part where part is not null group by run),

lines as (
    select run, source_line, sum(idle_ps - stall_ps) as line_ps
    from _idle_places
    where cause in ('host', 'python', 'queued') and source_line is not null
    group by run, source_line
    qualify row_number() over (partition by run order by line_ps desc, source_line) = 1
),

syncs as (select run, sum(lost_ps * weight) as lost_ps from host_syncs group by run),

with_stacks as (select distinct run, true as has_stacks from environment where setting = 'with_stack' and value = '1')

select
    run,
    case
        when kernels is null then 'short programs'
        when is_replayed and 2 * queued_ps > saving_ps then 'gaps in graph replays'
        when is_replayed then 'launches between graph replays'
        when is_serving then 'launch-bound steps'
        when compute_ps < 500e6 * kernels then 'small kernels'
        else 'late launches'
    end as name,
    saving_ps,
    source_line,
    concat(
        format('The {} idles for {} {} in gaps of under 1 ms, {}.', chip, time_text(saving_ps), per_step,
            if(2 * queued_ps > saving_ps, 'mostly between work that is already queued', 'while the host launches its work')),
        ' It runs ' || count_text(kernels, 'kernel') || ' of ' || time_text(compute_ps / nullif(kernels, 0)) || ' on average.',
        if(part_ps >= 0.25 * saving_ps, ' ' || percent_text(part_ps / saving_ps) || ' of the gaps are in ' || part || '.', ''),
        if(has_stacks, ' Recording Python calls slows the host, so confirm this without with_stack.', '')
    ) as evidence,
    case if(name in ('short programs', 'small kernels'), if(chip = 'NPU', null, framework), name)
        when 'gaps in graph replays'
            then 'Each kernel of a graph still costs a gap. Fuse kernels, or give each more work with a larger batch.'
        when 'launches between graph replays'
            then 'Most kernels are replayed already. Capture more of the step in its graphs, or do less on the host between them.'
        when 'launch-bound steps'
            then 'Let the server replay this batch size as a CUDA graph: turn eager mode off, or capture larger sizes.'
        when 'late launches' then 'Let the host run ahead: launch the next work before this has ended.'
        when 'pytorch' then 'Launch less often: try torch.compile(mode="reduce-overhead") or a larger batch.'
        when 'jax' then 'Launch less often: put the whole step under one jax.jit, or several steps under lax.scan.'
        when 'tensorflow' then 'Launch less often: try tf.function(jit_compile=True) or a larger batch.'
        else 'Launch less often: fuse kernels, capture the step as a graph, or use a larger batch.'
    end as advice
from short_gaps
join _run_means using (run)
join runs using (run)
join (select run, is_serving, replayed_fraction > 0.5 as is_replayed from _jobs) using (run)
left join worst using (run)
left join lines using (run)
left join with_stacks using (run)
left join syncs using (run)
-- Gaps that a host which never waited would fill are the fault of its waiting.
where chip <> 'CPU' and coalesce(lost_ps, 0) < 0.9 * saving_ps
