-- One piece of host code holds the device up for a millisecond or more at a time.
with places as (
    select run, cause, op, "call", layer, source_line, stall_ps, stalled_steps
    from _idle_places
    where cause in ('host', 'python', 'communication') and stall_ps > 0
)

select
    run,
    coalesce(op, layer, source_line, "call", 'code outside any op') as name,
    stall_ps as saving_ps,
    format(
        'The {} has no work for {} {} while the host is {}{}.',
        chip, time_text(stall_ps), per_step,
        case
            when coalesce(op, "call") is not null then 'in ' || place_text(op, "call", layer, source_line)
            else concat_ws(' ', 'outside any op', place_text(null, null, layer, source_line))
        end,
        coalesce(', in ' || stalled_steps || ' of ' || nullif(m.steps, 1) || ' steps', '')
    ) as evidence,
    case
        when m.steps is null
            then 'If this is start-up, profile after a few steps of warm-up. Otherwise move it out of the loop.'
        when cause = 'python' and coalesce(op, "call", source_line) is null and framework = 'pytorch'
            then 'Profile with with_stack=True to see which function this is, and move it out of the step.'
        when cause = 'python' and coalesce(op, "call") is null
            then 'Annotate the code between the steps to see which part this is, and move it out of the step.'
        else 'Move this out of the step or into a background thread, or do it less often.'
    end as advice
from places
join _run_means as m using (run)
join runs using (run)
-- A busy machine stalls a thread now and then, anywhere. What comes back, or is long, is the program's own.
where 2 * stalled_steps >= coalesce(m.steps, 0) or stall_ps >= 0.1 * duration_ps
qualify row_number() over (partition by run order by stall_ps desc, name) <= 3
