-- The device has nothing to do while the host fetches a batch. The rank that waits longest holds up the rest.
with fetches as (
    select run, first(op order by idle_ps desc, op) as op, arg_max(source_line, idle_ps) as source_line
    from _idle_places
    where cause = 'input'
    group by run
),

worst as (
    select run, max(idle_input_ps) as wait_ps, min(idle_input_ps) as least_ps, arg_max(host, idle_input_ps) as host
    from step_means
    group by run
)

select
    run,
    coalesce(if(contains(op, 'DataLoader'), 'DataLoader', op), 'infeed') as name,
    source_line,
    wait_ps as saving_ps,
    format(
        'The {}{} has no work for {} {} while it waits for input.',
        chip, coalesce(if(least_ps < wait_ps / 2, ' of ' || host, null), ''), time_text(wait_ps), per_step
    ) as evidence,
    case
        when contains(op, 'SingleProcessDataLoader')
            then 'Load in the background: give the DataLoader num_workers=4 or more.'
        when contains(op, 'DataLoader')
            then 'The workers do not keep up. Raise num_workers, or move decoding and augmentation out of the loop.'
        when framework = 'tensorflow'
            then 'End the pipeline with .prefetch(tf.data.AUTOTUNE). `profdb report input` names its slowest stage.'
        else 'Make the next batch in a background thread or process while this step runs.'
    end as advice
from worst
join _run_means using (run)
join runs using (run)
left join input_verdicts using (run)
left join fetches using (run)
where verdict is distinct from 'not input-bound'
