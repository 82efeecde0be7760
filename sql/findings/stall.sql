-- One piece of host code holds the device up for a millisecond or more at a time.
with places as (
    select p.*
    from _idle_places as p
    -- A straggler's finding already names its place.
    anti join _awaited_ranks as a on a.activity = 'host' and (a.run, a.op, a."call", a.layer, a.source_line)
        is not distinct from (p.run, p.op, p."call", p.layer, p.source_line)
    where cause in ('host', 'python', 'communication', 'sync') and stall_ps > 0
)

select
    run,
    coalesce(op, layer, source_line, "call", 'code outside any op') as name,
    source_line,
    stall_ps as saving_ps,
    format(
        'The {} has no work for {} {} while the host is {}{}.',
        chip, time_text(stall_ps), per_step,
        case
            when coalesce(op, "call") is not null then 'in ' || place_text(op, "call", layer, source_line)
            else concat_ws(', ', 'outside any op', place_text(null, null, layer, source_line))
        end,
        coalesce(', in ' || stalled_steps || ' of ' || nullif(m.steps, 1) || ' steps', '')
    ) as evidence,
    case
        when regexp_matches(concat(op, "call"), 'Launch\w*Kernel')
            then 'A kernel''s first launch loads its code. Profile after a few steps of warm-up.'
        when cause = 'sync'
            then 'The host waits here although the device is done. See on the timeline what its other threads do.'
        when m.steps is null
            then 'If this is start-up, profile after a few steps of warm-up. Otherwise move it out of the loop.'
        when cause = 'communication' then 'Start the collective asynchronously, and wait only where its result is needed.'
        when 2 * stalled_steps <= m.steps
            then 'If this is logging or a checkpoint, move it to a background thread. If it is warm-up, profile later.'
        when source_line is not null or starts_with("call", '$')
            then 'Make this code faster, move it to a background thread, or run it less often.'
        when framework = 'pytorch' then '`profdb record` names the line that takes this time, and with_stack=True the function.'
        else 'Annotate the code in this place to see which part takes this time.'
    end as advice
from places
join _run_means as m using (run)
join runs using (run)
-- Without an accelerator, time in the runtime or in autograd is mostly a wait for threads that the capture hides.
where (chip <> 'CPU' or (cause = 'python' and m.steps is not null and concat(op, "call") not ilike '%backward%'))
    -- A busy machine stalls a thread now and then, anywhere. What comes back, or is long, is the program's own.
    and (2 * stalled_steps > coalesce(m.steps, -1) or (stall_ps >= 0.1 * duration_ps and stall_ps * m.steps >= 50e9))
qualify row_number() over (partition by run order by stall_ps desc, name) <= 2
